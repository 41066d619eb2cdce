import re

import numpy as np
import pytest

import feeler
from feeler.errors import SettingError
from feeler.logs.log import Finding
from feeler.report.detection import Run, Trace, write_detection_report
from feeler.report.timeline import timeline_data
from tests.report.streams import collision, stream

ARM = feeler.load_robot("ur5e")


def test_a_report_stays_under_10_mb_with_every_part_full(tmp_path):
    hits = np.arange(100, 200_000, 33)
    trace = Trace(ARM)
    for batch in stream(200_000, hits):
        trace.add(batch)
    message = "the drives carry none of the arm's weight for 23.2 s: the servos are off, " + 40 * "."
    faults = tuple(feeler.Fault("servos_off", 1e4 + k / 7, 1e4 + k / 6, message) for k in range(1500))
    findings = (Finding("cut_row", 2 * message),) * 80
    detection = feeler.Detection(tuple(map(collision, hits)), faults, findings)
    write_detection_report(tmp_path / "report.html", ARM, [Run("long.csv", detection, trace)] * 2)
    assert (tmp_path / "report.html").stat().st_size < 10e6
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"Only 5000 of {2 * len(hits)} are listed" in page
    assert "The longest 1000 of 3000 are listed" in page
    assert "110 more are left out" in page
    # The strongest are the ones listed.
    assert min(map(float, re.findall(r"collision<td>2<td>([\d.]+)", page))) > 55


def test_a_blind_log_is_not_said_to_be_untouched(tmp_path):
    detection = feeler.Detection((), (feeler.Fault("servos_off", 0, 9, "the servos are off"),))
    write_detection_report(tmp_path / "report.html", ARM, [("off.csv", detection, Trace(ARM))])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "nothing is known about touches" in page
    assert "No touch was felt" not in page


@pytest.mark.parametrize(("count", "truth"), [(0, None), (2, ())])
def test_a_report_needs_a_log_and_a_truth_needs_just_one(tmp_path, count, truth):
    runs = [Run("log", feeler.Detection((), ()), Trace(ARM))] * count
    with pytest.raises(SettingError):
        write_detection_report(tmp_path / "report.html", ARM, runs, truth=truth)
    assert not list(tmp_path.iterdir())


def test_the_whole_view_holds_a_fault_at_the_end_but_not_a_corrupt_stamp():
    trace = Trace(ARM)
    trace.add(*stream(1000, np.array([])))
    assert timeline_data(trace, 100, [2.0, 30.0, 1.0, 1e12])["range"] == [0, 30]
