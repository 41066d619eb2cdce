"""Every kind of report, in Chromium. `browser.open` itself fails on an empty plot or a script error."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import feeler
from feeler.calibration.cutoffs import propose_cutoffs
from feeler.logs.log import Finding
from feeler.report.calibration import write_calibration_report
from feeler.report.detection import Trace, TracedLog, write_detection_report
from feeler.report.page import write_page
from tests.report.browser import printed_pixels
from tests.report.streams import RATE, collision, located, peak, stream
from tests.robot.oracle import Oracle

VIEW = "timeline.layout.xaxis.range"
MIDDLE = "(axis) => (Math.min(...link[axis]) + Math.max(...link[axis])) / 2"
HATCHED = "timeline.data.find((trace) => trace.fillpattern).x.filter((x) => x !== null)"
DETAILS = "details.querySelector('h3').textContent"
SHADED = "[...new Set(timeline.layout.shapes.map((shape) => shape.name).filter(Boolean))].sort()"


def extremes(browser, name, joint):
    curve = (
        f"timeline.data.filter((curve) => curve.name === '{name}')[{joint - 1}].y.filter((y) => y !== null)"
    )
    return browser.run(f"[Math.min(...{curve}), Math.max(...{curve})]")


def run(name, log, robot):
    trace = Trace(robot)
    return TracedLog(name, feeler.detect(log, robot, on_residuals=trace.add), trace)


def click(browser, selector):
    browser.run(f"document.querySelector('{selector}').click()")


def box_of(browser, selector):
    return browser.run(f"document.querySelector('{selector}').getBoundingClientRect().toJSON()")


def test_detection_beside_the_truth(browser, tmp_path, calibration, touched, awkward):
    robot, batches = calibration.robot, []
    feeler.detect(touched.log, robot, on_residuals=batches.append)
    own = run(awkward, touched.log, robot)
    own = own._replace(detection=replace(own.detection, findings=(Finding("odd", awkward),)))
    path = tmp_path / "report.html"
    write_detection_report(
        path, robot, [own], settings={awkward: awkward}, truth=touched.touches, note=awkward
    )
    assert browser.open(path) == ["arm", "timeline"]
    assert {"collision", "contact"} <= set(browser.run(SHADED))
    for name, signal in (("low-pass", "low_pass"), ("band-pass", "band_pass")):
        values = np.concatenate([getattr(batch, signal)[:, 1] for batch in batches])
        assert extremes(browser, name, 2) == pytest.approx([np.nanmin(values), np.nanmax(values)], rel=1e-3)

    click(browser, "#events tbody tr:nth-child(2)")
    event, (left, right) = own.detection.events[1], browser.run(VIEW)
    assert event.start - 1 < left < event.start < event.end < right < event.end + 1
    assert browser.run(DETAILS) == f"Event 2: collision on link {event.joint}, {event.link}"
    arrow = "armView.data.find((trace) => trace.name === 'force')"
    tail, tip = np.transpose(browser.run(f"[...'xyz'].map((axis) => {arrow}[axis])"))
    way = np.divide(event.force_in_base, np.linalg.norm(event.force_in_base))
    assert tip == pytest.approx(event.point_in_base, abs=1e-3)
    assert (tip - tail) / np.linalg.norm(tip - tail) == pytest.approx(way, abs=0.01)
    middles = browser.run(f"armView.data.slice(0, 6).map((link) => [...'xyz'].map({MIDDLE}))")
    for middle, link in zip(middles, robot.links, strict=True):
        pose = Oracle.of(robot).pose(np.array(event.q), link.joint)
        assert middle == pytest.approx(pose[:3] @ (*link.shapes[0].xyz, 1), abs=2e-3)
    click(browser, "#places tbody tr:first-child")
    assert browser.run(DETAILS).startswith("Event 1:")
    click(browser, "#truth tbody tr:last-child")
    assert np.mean(browser.run(VIEW)) == pytest.approx(
        (touched.touches[-1].start + touched.touches[-1].end) / 2
    )

    assert browser.run("document.getElementById('injected')") is None
    assert browser.run("document.querySelector('header p').textContent") == f"{awkward} · {awkward}"
    assert f"Joint 1  {awkward} [N·m]" in browser.run("timeline.textContent").replace("\u200b", "")
    red, _, blue = printed_pixels(browser.check_edges()).T
    assert (red - blue > 60).sum() > 100, "the touched link is not in the printed 3D view"


def test_events_fit_a_laptop_and_are_chosen_by_keyboard_and_in_the_timeline(browser, tmp_path):
    robot, hits = feeler.load_robot("ur5e"), np.arange(200, 8200, 200)
    trace = Trace(robot)
    for batch in stream(8400, hits):
        trace.add(batch)
    events = tuple(located(collision(hit), robot) for hit in hits)
    write_detection_report(tmp_path / "report.html", robot, [("log", feeler.Detection(events, ()), trace)])
    browser.open(tmp_path / "report.html", 1280, 800)
    assert box_of(browser, "#events tbody tr:nth-child(9)")["bottom"] <= box_of(browser, "#details")["top"]
    assert box_of(browser, "#details")["bottom"] <= 800
    assert browser.run("[...eventRows[0].cells].slice(4, 6).map((cell) => cell.innerText)") == ["2", "3 4"]
    assert "3 forearm_link, 4 wrist_1_link" in browser.run("chosen.innerText")

    for key, number in (("Tab", 1), ("ArrowDown", 2), ("End", 40), ("ArrowDown", 40), ("ArrowUp", 39)):
        browser.press(key)
        assert browser.run(DETAILS).startswith(f"Event {number}:")
    assert np.mean(browser.run(VIEW)) == pytest.approx(events[38].start, abs=0.02)
    assert box_of(browser, "#events [aria-current]")["bottom"] <= box_of(browser, "#details")["top"]

    click(browser, "#whole")
    lanes, (_, end) = box_of(browser, "#timeline .nsewdrag"), browser.run(VIEW)
    for action in ("Moved", "Pressed", "Released"):
        browser.point(action, lanes["x"] + lanes["width"] * events[6].start / end, lanes["y"] + 8)
    assert browser.run(DETAILS).startswith("Event 7:")
    browser.press("ArrowRight")
    assert np.mean(browser.run(VIEW)) == pytest.approx(events[7].start, abs=0.02)
    browser.press("Escape")
    assert browser.run(VIEW) == [0, end]
    browser.press("ArrowLeft")
    assert browser.run(VIEW) != [0, end]
    for count, action in product((1, 2), ("Pressed", "Released")):
        browser.point(action, lanes["x"] + lanes["width"] / 2, lanes["y"] + 8, count)
    assert browser.run(VIEW) == [0, end]


def test_a_folders_report_shows_failed_logs_and_never_mixes_the_others(
    browser, feeler_cli, tmp_path, monkeypatch, calibration, free, touched
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs").mkdir()
    feeler.save_robot(calibration.robot, "robot.toml")
    feeler.write_log(touched.log, "logs/a.parquet")
    feeler.write_log(free.log[:500], "logs/b.parquet")
    feeler.write_log(touched.log[touched.log.t > touched.touches[1].start - 1], "logs/c.parquet")
    broken = Path("logs", 20 * "long" + ".csv")
    broken.write_text("a,b\n1,2\n", "utf-8")
    outcome = feeler_cli("detect", "logs", "--robot", "robot.toml", "--report", "report.html")
    browser.open(tmp_path / "report.html")
    assert browser.run("failures.querySelector('h2').innerText") == "1 of 4 logs failed"
    name, reason = browser.run("[...failed.rows[1].cells].map((cell) => cell.textContent.trim())")
    assert name == str(broken) and reason[:30] in outcome.stderr
    assert browser.run("document.querySelector('#logs .failure td').innerText") == name

    sees_arm = "armView.checkVisibility({ visibilityProperty: true })"
    first = browser.run("armView.data[2].x")
    click(browser, "#logs tbody:nth-of-type(2) tr")
    assert "no listed event" in browser.run(DETAILS) and not browser.run(sees_arm)
    click(browser, "#logs tbody:nth-of-type(3) tr")
    assert browser.run(DETAILS).startswith("Event 1 of logs/c.parquet:") and browser.run(sees_arm)
    assert browser.run("armView.data[2].x") != first
    browser.check_edges()


def test_several_logs_with_faults_an_epoch_clock_and_nothing_seen(browser, tmp_path, calibration, free):
    robot, log = calibration.robot, free.log
    gapped = replace(log, t=log.t + 1.7e9)[(log.t < 5) | (log.t > 8)]
    unpowered = replace(log, current=np.full_like(log.current, np.nan))
    runs = [run("quiet", log[:1000], robot), run("gapped", gapped, robot), run("blind", unpowered, robot)]
    write_detection_report(tmp_path / "report.html", robot, runs)
    browser.open(tmp_path / "report.html", width=400)
    assert browser.run(VIEW) == pytest.approx([0, 4], abs=0.02)
    click(browser, "#faults tbody:nth-of-type(2) tr:not(.log)")
    assert browser.run(VIEW) == pytest.approx([3.5, 9.5], abs=0.05)
    assert "1700000000 s" in browser.run("timeline.textContent")
    assert "blind" in browser.run(SHADED)
    assert browser.run(HATCHED) == pytest.approx([5, 8, 8, 5, 5], abs=0.05)
    assert "blind" in browser.run("timeline.textContent")
    times = browser.run("timeline.data[0].x")
    assert times[times.index(None) - 1] < 5 < 8 < times[times.index(None) + 1]
    click(browser, "#logs tbody:last-child tr")
    assert (browser.run("timeline.data[0].x"), browser.run(SHADED)) == ([], ["blind"])


def test_a_long_log_shows_its_peaks_and_their_detail_when_dragged_over(browser, tmp_path):
    robot, hits = feeler.load_robot("ur5e"), np.array([50_000, 150_001, 250_002])
    trace = Trace(robot)
    for batch in stream(300_000, hits):
        trace.add(batch)
    detection = feeler.Detection(tuple(map(collision, hits)), ())
    write_detection_report(tmp_path / "report.html", robot, [TracedLog("long", detection, trace)])
    browser.open(tmp_path / "report.html")
    assert extremes(browser, "low-pass", 2) == [min(map(peak, hits)), max(map(peak, hits))]

    box = box_of(browser, "#timeline .nsewdrag[data-subplot=xy3]")
    for action, share in (
        ("Moved", 0.4),
        ("Pressed", 0.4),
        ("Moved", 0.5),
        ("Moved", 0.6),
        ("Released", 0.6),
    ):
        browser.point(action, box["x"] + share * box["width"], box["y"] + 20)
    assert browser.run(VIEW) == pytest.approx([240, 360], abs=2)
    assert extremes(browser, "low-pass", 2) == pytest.approx([peak(hits[1]), 0.5], abs=0.01)
    click(browser, "#next")
    assert set(range(hits[1], hits[1] + 10)) <= {
        round(t * RATE) for t in browser.run("timeline.data[0].x") if t
    }
    click(browser, "#whole")
    assert browser.run(VIEW) == pytest.approx([0, 600], abs=0.01)


def test_calibration_with_sweeps_and_cutoffs(browser, tmp_path, calibration, touched, awkward):
    log, (push, hit, _) = touched.log, touched.touches
    pushes, hits = log[log.t < push.end + 0.8], log[np.abs(log.t - hit.start) < 0.8]
    cutoffs = propose_cutoffs([pushes], [hits], calibration.robot)
    write_calibration_report(tmp_path / "report.html", calibration, cutoffs)
    per_joint = [f"{kind}-{joint}" for kind in ("fit", "friction") for joint in range(1, 7)]
    others = ["thresholds", "scores", "spectra", "touch-spectra", "touch-energy"]
    assert browser.open(tmp_path / "report.html", width=400) == per_joint + others
    assert "sweep" in browser.run("document.getElementById('friction-1').data.map((curve) => curve.name)")
    assert f"{cutoffs.band_high_hz:g} Hz" in browser.run(
        "document.getElementById('touch-energy').textContent"
    )
    assert browser.run("document.getElementById('injected')") is None
    assert browser.run("document.querySelector('#verdicts td').textContent") == f"1 {awkward}"
    browser.check_edges()


def test_a_script_error_is_noticed(browser, tmp_path):
    path = tmp_path / "page.html"
    write_page(path, "page.html", title="Report", subject="arm")
    path.write_bytes(path.read_bytes().replace(b"</body>", b"<script>missing()</script></body>"))
    with pytest.raises(AssertionError, match="missing is not defined"):
        browser.open(path)
