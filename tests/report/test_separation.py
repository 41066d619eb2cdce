from dataclasses import replace

import numpy as np
import pytest

import feeler
from feeler.report.separation import write_separation_report
from feeler.safety.settings import STEP
from tests.safety.scenes import cell, person, shapes_along

PLOTS = ["cycles", "speeds", "playback", "distances", "critical", "terms", "human"]
BOXES = "view.data.map((own) => [...'xyz'].map((k) => [Math.min(...own[k]), Math.max(...own[k])]))"


def box(ends, radii):
    return np.c_[
        (ends - radii[:, None, None]).min(axis=(0, 1)), (ends + radii[:, None, None]).max(axis=(0, 1))
    ]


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

    assert browser.open(tmp_path / "report.html", width=700) == PLOTS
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
    drawn = browser.run(BOXES)
    assert np.array(drawn[0]) == pytest.approx(box(arm_ends[step], arm_radii), abs=0.01)
    assert np.array(drawn[1]) == pytest.approx(box(*people), abs=0.01)

    browser.run("(slider.value = slider.max - 1, playButton.click())")
    browser.run("new Promise(function wait(done) { playing ? setTimeout(wait, 20, done) : done(); })")
    assert browser.run("readout.textContent").startswith("2.99 s")
