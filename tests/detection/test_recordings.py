"""The reference recordings, by their own scoring script. Skipped where they are absent."""

import pytest

import feeler
from benchmarks.accuracy import measure
from benchmarks.cases import reference_cases

# At least so many found and kinds right; at most so many false alarms and milliseconds of median delay.
BOUNDS = {
    # Both false alarms are pushes that are felt 110 ms before the labelling switch closes.
    "doosan/touched.parquet": (59, 0, 2, 60),
    "ur10e/standing_*.csv free_joint_*.csv": (0, 0, 0, 0),
    "ur10e/cycle_hits_forearm.csv": (11, 9, 0, 60),
    "ur10e/pushes_standing.csv": (4, 4, 0, 700),
    "franka/taps_*.parquet": (75, 0, 0, 50),
    "simulated_arm/free_test.parquet": (0, 0, 0, 0),
    "simulated_arm/free_test.parquet, base sensor": (0, 0, 0, 0),
    "simulated_arm/touched.parquet": (67, 66, 0, 15),
    "simulated_arm/touched.parquet, base sensor": (69, 66, 0, 15),
}


@pytest.fixture(scope="module")
def cases(recordings):
    return {case.name: case for case in reference_cases()}


@pytest.mark.parametrize("name", BOUNDS)
def test_touches_are_found_without_false_alarms(cases, name):
    figures, (found, kinds, false_alarms, delay) = measure(cases[name]), BOUNDS[name]
    assert figures["found"] >= found and figures.get("kind_right", 0) >= kinds
    assert figures["false_alarms"] <= false_alarms and figures["repeats"] == 0
    assert (figures["delay_ms_median"] or 0) <= delay


def test_real_servos_off_are_a_fault_with_no_touch_in_it(cases, recordings):
    robot = cases["doosan/touched.parquet"].robot
    result = feeler.detect(feeler.read_log(recordings / "doosan" / "power_off.parquet", robot), robot)
    (fault,) = (fault for fault in result.faults if fault.kind == "servos_off")
    assert fault.end - fault.start == pytest.approx(23, abs=0.5)
    assert not [touch for touch in result.touches if fault.start - 1 < touch.detected < fault.end + 1]
