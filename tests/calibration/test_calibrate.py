"""Calibration against the true masses, rotors and friction of an arm in MuJoCo."""

from dataclasses import replace

import numpy as np
import pytest

import feeler
from feeler.errors import CalibrationError, RobotError, SettingError
from feeler.simulation import Motion, simulate
from tests import runs
from tests.detection.exact import POSE, swing
from tests.robot.oracle import Oracle


def torques(robot):
    """Inverse dynamics by Pinocchio, on a motion that no fit has seen."""
    oracle = Oracle.of(robot)
    return np.array([oracle.torque(*row) for row in zip(*swing(np.arange(0, 20, 0.2), 6), strict=True)])


def error_of(robot):
    return np.sqrt(np.mean((torques(robot) - torques(runs.training().robot)) ** 2))


def test_the_fitted_dynamics_are_near_the_truth_and_physical():
    robot = runs.calibration().robot
    assert error_of(robot) < 0.1 < 0.3 < error_of(runs.ARM)
    assert np.linalg.eigvalsh(robot.inertias).min() > 0
    np.testing.assert_allclose(robot.rotor_inertia[3:], runs.training().drives.rotor_inertia[3:], rtol=0.15)
    # No joint feels the first link's mass, so it stays the description's.
    assert robot.links[0].mass == pytest.approx(runs.ARM.links[0].mass, rel=0.02)


@pytest.mark.parametrize("speed", [0.1, 0.4, -0.8])
def test_friction_is_the_plants(speed):
    drives, load = runs.training().drives, np.array([0, 25, 10, 1, 0, 0])
    true = np.sign(speed) * drives.dry_friction(speed, load) + drives.viscous * speed
    np.testing.assert_allclose(
        runs.calibration().robot.friction.sliding(np.array(speed), load), true, rtol=0.1
    )


def test_spikes_and_marked_touches_do_not_bend_the_fit():
    log = runs.training().log
    current, marked = log.current.copy(), (log.t > 10) & (log.t < 14)
    current[::701] += 8.0
    current[marked] += 2.0
    result = feeler.calibrate(replace(log, current=current, contact=marked), runs.ARM)
    assert error_of(result.robot) < 0.15


def test_a_massless_arm_is_refused_until_it_is_calibrated():
    bare = {"mass": 0.0, "com": (0, 0, 0), "inertia": (0,) * 6}
    massless = runs.ARM.replace(links=[link.model_copy(update=bare) for link in runs.ARM.links])
    run = runs.touched()
    with pytest.raises(RobotError, match=r"has no mass in.*feeler calibrate"):
        feeler.detect(run.log, massless)
    touches = feeler.detect(run.log, feeler.calibrate(runs.training().log, massless).robot).touches
    assert [touch.kind for touch in touches] == [touch.kind for touch in run.touches]


def test_the_verdict_names_what_the_motion_left_out():
    ways = np.outer(np.arange(7) % 2, [1.0, 0.8, -0.9, 1.0, 0.1, 0.0])
    log = simulate(runs.ARM, Motion(2.0 * np.arange(7), POSE[:6] + ways), plant=runs.PLANT).log
    *_, narrow, still = feeler.calibrate(log, runs.ARM).joints
    assert narrow.rating == "limited" and "through more than 0.10 rad" in " ".join(narrow.advice)
    assert still.rating == "not covered"
    assert {joint.rating for joint in runs.calibration().joints} <= {"good", "limited"}


def test_gravity_and_payload_are_estimated():
    gravity, payload = (0.0, -4.905, -8.496), {"mass": 2.0, "com": (0.02, -0.03, 0.08)}
    log = runs.untouched(runs.ARM.replace(gravity=gravity, payload=payload), mass_error=0.0).log
    robot = feeler.calibrate(log, runs.ARM, estimate=["gravity", "payload"]).robot
    np.testing.assert_allclose(robot.gravity, gravity, atol=0.05)
    assert robot.payload.mass == pytest.approx(2.0, abs=0.05)
    np.testing.assert_allclose(robot.payload.com, payload["com"], atol=0.01)


def test_a_new_payload_is_weighed_without_a_refit():
    before = runs.calibration().robot
    log = runs.untouched(runs.ARM.replace(payload={"mass": 1.5, "com": (0, 0, 0.1)})).log
    after = feeler.calibrate(log, before, estimate=["payload"], refit=False).robot
    assert after.payload.mass == pytest.approx(1.5, abs=0.05)
    assert after.replace(payload=None) == before
    assert feeler.detect(log, before).touches and not feeler.detect(log, after).touches


def test_torque_constants_come_from_gravity_or_better_from_a_known_load():
    unknown, true = feeler.load_robot("ur5e"), np.array(runs.ARM.drives.torque_constant)
    free = runs.untouched().log
    by_gravity = feeler.calibrate(free, unknown, estimate=["torque-constants"])
    np.testing.assert_allclose(by_gravity.robot.torque_per_ampere()[1:3], true[1:3], rtol=0.07)
    assert any(6 in finding.joints for finding in by_gravity.findings if "not_found" in finding.kind)
    loaded = runs.untouched(runs.ARM.replace(payload={"mass": 3.0, "com": (0, 0, 0.1)})).log
    by_load = feeler.calibrate(free, unknown, loaded=[loaded], payload_mass=3.0).robot
    np.testing.assert_allclose(by_load.torque_per_ampere()[1:3], true[1:3], rtol=0.02)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"estimate": ["weight"]}, "'weight' cannot be estimated"),
        ({"payload_mass": 2.0}, "give both, or neither"),
        ({"refit": False}, "only a calibrated robot"),
    ],
)
def test_contradictions_are_named(settings, cause):
    with pytest.raises(SettingError, match=cause):
        feeler.calibrate(runs.training().log, runs.ARM, **settings)


def test_too_short_a_log_is_refused():
    with pytest.raises(CalibrationError, match=r"only 2\.0 s"):
        feeler.calibrate(runs.training().log[:400], runs.ARM)
