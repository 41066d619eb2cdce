from dataclasses import replace

import numpy as np

import feeler
from feeler.people.body import STEP
from feeler.report.separation import write_separation_report
from feeler.safety import sweep_arrivals
from tests.report.browser import printed_pixels
from tests.safety import checker
from tests.safety.scenes import SLIDE, cell, person, shapes_along

PLOTS = ["cycles", "speeds", "nearest", "playback", "distances", "critical", "terms", "human"]
VERTICES = "['x', 'y', 'z', 'intensity'].map((key) => view.data[0][key])"


def depths(points, ends, radii):
    """Return how far each point is outside each capsule."""
    return checker.segment_distances(points[:, None, None].repeat(2, axis=2), ends) - radii


def test_the_report_of_a_cell_shows_its_figures_and_replays_it(browser, tmp_path, arm, awkward):
    tasks = [{"walk_to": (1.1, 0.2), "speed": 0.8}]
    walker = replace(
        person(stature=1.75, position=(2.5, 0, -0.9), heading_deg=180, tasks=tasks), name=awkward
    )
    far = person(stature=1.6, position=(-3, 0, -0.9), tasks=[{"stand": 0.1}])
    q = np.linspace((-1.2, -1.0, 1.0, 0, 0, 0), (0.4, -0.7, 0.7, 0, 0, 0), 2)
    scene = cell(arm, [0, 3], q, [walker, far], load=3.0, tool_length=0.1)
    study = feeler.separation(scene)
    write_separation_report(study, tmp_path / "report.html")

    assert browser.open(tmp_path / "report.html", width=500, height=400) == PLOTS
    text = browser.run("document.body.innerText")
    assert "no certificate" in text and "UNSAFE" not in text and "held for good" in text
    assert all(sentence in text for _, sentence in study.assumptions)
    assert (
        awkward in browser.run("costs.innerText")
        and browser.run("document.getElementById('injected')") is None
    )
    assert browser.run("cycles.data[0].text")[:2] == ["3.00", "never finishes"]

    run, step = study.runs["unprotected"], 50
    browser.run("(chosen.value = 'unprotected', slider.value = 10, chosen.onchange())")
    assert browser.run("readout.textContent").startswith(
        f"{step * STEP:.2f} s: {run.trace['speed'][step]:.2f} m/s"
    )
    assert not run.violating[step]
    (arm_ends, arm_radii), _ = shapes_along(scene, run)
    people = [
        np.concatenate(own)
        for own in zip(*(own.pose(step * STEP).capsules for own in scene.people), strict=True)
    ]
    *xyz, kind = np.array(browser.run(VERTICES))[:, ::7]
    points = np.column_stack(xyz)
    # Every capsule has vertices on its surface, and a person has no others.
    assert np.abs(depths(points[kind == 0], arm_ends[step], arm_radii)).min(axis=0).max() < 1e-3
    off = np.abs(depths(points[kind == 1], *people))
    assert max(off.min(axis=0).max(), off.min(axis=1).max()) < 1e-3

    browser.run("(slider.value = slider.max - 1, playButton.click())")
    browser.run("new Promise(function wait(done) { playing ? setTimeout(wait, 20, done) : done(); })")
    assert browser.run("readout.textContent").startswith("2.99 s")


def test_the_report_marks_the_least_distance_and_names_a_fixed_limit(browser, tmp_path):
    tasks = [{"walk_to": (1.1, 4), "speed": 1.0}]
    passer = person(stature=1.75, position=(1.1, -4, -0.9), heading_deg=90, tasks=tasks)
    study = feeler.separation(cell(SLIDE, [0, 4, 8], [0, -2, 0], [passer]))
    write_separation_report(study, tmp_path / "report.html", sweep_arrivals(study, 3))

    assert "arrivals" in browser.open(tmp_path / "report.html", width=390)
    run = study.runs["pfl"]
    moment, least = STEP * run.trace["distance"].argmin(), run.trace["distance"].min()
    assert f"{least:.3f}\t{moment:.2f}" in browser.run("strategies.innerText")
    mark = browser.run("nearest.data.find((own) => own.name === 'pfl, least')")
    assert (mark["x"], mark["y"]) == ([moment], [least])
    browser.run("(chosen.value = 'pfl', chosen.onchange())")
    browser.run("least.click()")
    readout = browser.run("readout.textContent")
    assert readout.startswith(f"{moment:.2f} s") and "the least of this cycle" in readout
    assert "the fixed limit of the middle of shin permits 0.29 m/s" in readout
    red, _, blue = printed_pixels(browser.check_edges()).T
    assert (blue - red > 50).sum() > 300, "the person is not in the printed 3D view"
