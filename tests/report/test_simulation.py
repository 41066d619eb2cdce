from dataclasses import replace

import pytest

from feeler.report.simulation import touch_rows, write_simulation_report
from tests.simulation.stories import study


def renamed(run, name):
    presses = tuple(replace(press, prop=name) if press.prop == "hand" else press for press in run.presses)
    return replace(run, presses=presses, forces={name: run.forces["hand"], "dummy": run.forces["dummy"]})


def test_the_report_shows_both_forces_and_the_modes(browser, tmp_path, awkward):
    found = study("figure15")
    hand, dummy = found.scenario.props
    scenario = replace(found.scenario, description=awkward, props=(replace(hand, name=awkward), dummy))
    runs = {key: renamed(run, awkward) for key, run in found.runs.items()}
    write_simulation_report(tmp_path / "report.html", replace(found, scenario=scenario, **runs))
    assert browser.open(tmp_path / "report.html", width=420) == ["force-1", "force-2", "with", "without"]
    peaks = browser.run(
        "readData('force-2').data.map((_, i) => Math.max(...window['force-2']._fullData[i].y))"
    )
    assert peaks[::-1] == pytest.approx(
        [press.peak_force for press in found.first_presses["dummy"]], abs=0.01
    )
    shaded = browser.run(
        "[...new Set(readData('with').layout.shapes.map((shape) => shape.name))].filter(Boolean)"
    )
    assert shaded == ["paused", "retreating", "stopped"]
    assert (
        browser.run("document.querySelector('#touches tbody td:nth-child(2)').textContent.trim()") == awkward
    )
    assert browser.run("document.getElementById('injected')") is None
    browser.check_edges()


def test_false_alarms_and_misses_have_their_rows():
    found = study("figure15")
    run = found.with_reaction
    other = replace(
        run, presses=run.presses[:1], detection=replace(run.detection, events=run.detection.events[1:])
    )
    rows = touch_rows(replace(found, with_reaction=other))
    assert [(row[1], row[-2]) for row in rows[:2]] == [("hand", "not felt"), ("(false alarm)", "collision")]
