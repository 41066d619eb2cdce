import re

import numpy as np
import pytest
import trimesh

import feeler
from feeler.errors import SettingError
from feeler.logs.log import Finding
from feeler.report.detection import Trace, TracedLog, write_detection_report
from feeler.report.timeline import timeline_data
from feeler.robot.links import Shape
from feeler.robot.mesh import Mesh
from tests.report.streams import collision, located, stream

ARM = feeler.load_robot("ur5e")


def test_a_report_stays_under_10_mb_with_every_part_full(tmp_path):
    hits = np.arange(100, 200_000, 33)
    trace = Trace(ARM)
    for batch in stream(200_000, hits):
        trace.add(batch)
    message = "the drives carry none of the arm's weight for 23.2 s: the servos are off, " + 40 * "."
    faults = tuple(feeler.Fault("servos_off", 1e4 + k / 7, 1e4 + k / 6, message) for k in range(1500))
    findings = (Finding("cut_row", 2 * message),) * 80
    # Meshes of nearly the most that a robot may hold.
    ball = trimesh.creation.icosphere(4, 0.04)
    shape = Shape(kind="capsule", radius=0.05, mesh=Mesh.pack(ball.vertices, ball.faces))
    robot = ARM.replace(links=[link.model_copy(update={"shapes": (shape,) * 3}) for link in ARM.links])
    detection = feeler.Detection(tuple(located(collision(hit), ARM) for hit in hits), faults, findings)
    write_detection_report(tmp_path / "report.html", robot, [TracedLog("long.csv", detection, trace)] * 2)
    assert (tmp_path / "report.html").stat().st_size < 10e6
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"Only 5000 of {2 * len(hits)} are listed" in page
    assert "The longest 1000 of 3000 are listed" in page
    assert "110 more are left out" in page
    # The strongest are the ones listed.
    assert min(map(float, re.findall(r"collision<td>2<td>3 4<td>([\d.]+)", page))) > 55


@pytest.mark.parametrize(
    ("settings", "reactions"),
    # In the middle, each end takes F/2 and F·l/8. The paper's F₁ is −F/8 there.
    [({}, "30.0<td>3.2<td>30.0<td>3.2"), ({"beam": "paper"}, "−7.5<td>")],
)
def test_a_located_event_has_its_point_and_the_beams_reactions(tmp_path, settings, reactions):
    runs = [("log", feeler.Detection((located(collision(0), ARM),), ()), Trace(ARM))]
    write_detection_report(tmp_path / "report.html", ARM, runs, **settings)
    row = "<td>−212, −90, 129<td>13<td>nearest, by base<td>−111, 60, 0<td>425<td>212<td>60.0<td>"
    assert row + reactions in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_what_a_warning_has_between_backticks_is_set_as_code(tmp_path):
    detection = feeler.Detection((), (), (Finding("odd", "Set `mass = <b>` again."),))
    write_detection_report(tmp_path / "report.html", ARM, [("log", detection, Trace(ARM))])
    assert "Set <code>mass = &lt;b&gt;</code> again." in (tmp_path / "report.html").read_text("utf-8")


def test_a_blind_log_is_not_said_to_be_untouched(tmp_path):
    detection = feeler.Detection((), (feeler.Fault("servos_off", 0, 9, "the servos are off"),))
    write_detection_report(tmp_path / "report.html", ARM, [("off.csv", detection, Trace(ARM))])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "nothing is known about touches" in page
    assert "No touch was felt" not in page


@pytest.mark.parametrize(("count", "truth"), [(0, None), (2, ())])
def test_a_report_needs_a_log_and_a_truth_needs_just_one(tmp_path, count, truth):
    runs = [TracedLog("log", feeler.Detection((), ()), Trace(ARM))] * count
    with pytest.raises(SettingError):
        write_detection_report(tmp_path / "report.html", ARM, runs, truth=truth)
    assert not list(tmp_path.iterdir())


def test_the_whole_view_holds_a_fault_at_the_end_but_not_a_corrupt_stamp():
    trace = Trace(ARM)
    trace.add(*stream(1000, np.array([])))
    assert timeline_data(trace, 100, [2.0, 30.0, 1.0, 1e12])["range"] == [0, 30]
