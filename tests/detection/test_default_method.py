"""The default method on a calibrated arm in MuJoCo."""

from dataclasses import replace

import numpy as np
import pytest

import feeler
from feeler.errors import RobotError, SettingError
from feeler.simulation import Motion, Touch, random_motion, random_touches, simulate
from tests import runs
from tests.detection.exact import POSE, exact_log, pulse


@pytest.fixture(scope="module")
def robot():
    return runs.calibration().robot


def assert_found(touches, truth):
    assert [touch.kind for touch in touches] == [true.kind for true in truth]
    for touch, true in zip(touches, truth, strict=True):
        assert true.start < touch.detected < true.end + 0.02
        assert true.joint in touch.candidates


def test_each_touch_is_one_event_of_its_kind(robot):
    run = runs.touched()
    result = feeler.detect(run.log, robot)
    assert_found(result.touches, run.touches)
    assert result.faults == ()
    for touch, true in zip(result.touches, run.touches, strict=True):
        if true.kind == "contact":
            peak = run.external_torque[np.searchsorted(run.log.t, (true.start + true.end) / 2)]
            cosine = peak @ touch.peak_torque / np.linalg.norm(peak) / np.linalg.norm(touch.peak_torque)
            assert cosine > 0.8


@pytest.mark.parametrize("friction_scale", [0.75, 1.25])
def test_another_days_friction_raises_no_alarm(robot, friction_scale):
    assert feeler.detect(runs.untouched(friction_scale=friction_scale).log, robot).touches == ()


def test_sensitivity_changes_the_delay_and_not_the_kind(robot):
    run = runs.touched()
    dull, keen = (feeler.detect(run.log, robot, sensitivity=value).touches for value in (0.7, 1.4))
    assert_found(dull, run.touches)
    assert_found(keen, run.touches)
    sooner = np.array([slow.detected - quick.detected for slow, quick in zip(dull, keen, strict=True)])
    assert sooner.min() >= 0 and sooner.max() > 0.01


def test_jittered_stamps_with_no_velocity_give_the_same_events():
    robot = feeler.calibrate(replace(runs.training().log, dq=None), runs.ARM).robot
    log = replace(runs.touched().log, dq=None)
    clean = feeler.detect(log, robot)
    assert_found(clean.touches, runs.touched().touches)
    for seed, earliest in enumerate((0, 0, -0.002, -0.002)):
        jitter = np.random.default_rng(seed).uniform(earliest, 0.002, len(log))
        result = feeler.detect(replace(log, t=log.t + jitter), robot)
        assert result.faults == ()
        assert [(touch.kind, touch.detected) for touch in result.touches] == [
            (touch.kind, pytest.approx(touch.detected, abs=0.008)) for touch in clean.touches
        ]


def test_nothing_after_a_sample_goes_into_its_alarm(robot):
    log = runs.touched().log
    for touch in feeler.detect(log, robot).touches:
        assert feeler.detect(log[log.t <= touch.detected], robot).touches[-1].detected == touch.detected


def test_the_contact_column_is_never_read(robot):
    log = runs.touched().log
    assert feeler.detect(replace(log, contact=log.t > 3), robot) == feeler.detect(log, robot)


def test_a_hit_during_a_push_is_one_collision(robot):
    push = Touch("contact", 2.0, 4.0, 3, (-0.3, 0.04, 0.0), (0.0, -40.0, 0.0))
    hit = Touch("collision", 3.0, 3.03, 3, (-0.3, 0.04, 0.0), (0.0, -120.0, 0.0))
    run = simulate(runs.ARM, random_motion(runs.ARM, 6, 3), [push, hit], runs.PLANT)
    (touch,) = feeler.detect(run.log, robot).touches
    assert touch.kind == "collision" and touch.detected < 2.6 and 3.0 < touch.escalated < 3.03


def test_a_long_push_on_a_standing_arm_is_not_taken_for_drift(robot):
    push = Touch("contact", 1.0, 21.0, 3, (-0.3, 0.04, 0.0), (0.0, -50.0, 0.0))
    run = simulate(runs.ARM, Motion([0, 24], [POSE[:6], POSE[:6]]), [push], runs.PLANT)
    (touch,) = feeler.detect(run.log, robot).touches
    assert touch.kind == "contact" and touch.detected < 5 and 17 < touch.end < 21.5


def test_drift_is_followed_only_within_its_bound():
    arm, t = feeler.load_robot("ur5e"), np.arange(0, 60, 0.02)
    (touch, *_) = feeler.detect(exact_log(arm, t, np.outer(t, [0, 0.3, 0, 0, 0, 0])), arm).touches
    assert 10 < touch.detected < 50


def test_a_tare_takes_off_a_torque_sensors_offset():
    arm, t = feeler.load_robot("panda"), np.arange(0, 3, 0.002)
    log = exact_log(arm, t, np.array([8, -9, 5, 7, 2, -2, 1]) + pulse(t, 2.0, 0.04, [0, 20, 0, -10, 0, 0, 0]))
    assert feeler.detect(log, arm).touches[0].detected < 0.3
    (touch,) = feeler.detect(log, arm, tare=0.3).touches
    assert touch.kind == "collision" and 2.0 < touch.detected < 2.02
    with pytest.raises(SettingError, match="outlasts"):
        feeler.detect(log, arm, tare=5)


def test_an_uncalibrated_torque_sensing_arm_feels_with_a_tare():
    arm = feeler.load_robot("panda")
    motion = random_motion(arm, 14, 4)
    run = simulate(arm, motion, random_touches(arm, motion, 4, 4), replace(runs.PLANT, signal="torque"))
    assert_found(feeler.detect(run.log, arm, tare=0.3).touches, run.touches)


@pytest.mark.parametrize(
    ("arm", "remedy"),
    [(feeler.load_robot("ur5e"), "torque_constant"), (runs.ARM, "no friction model.*feeler calibrate")],
)
def test_current_is_refused_where_it_cannot_be_understood(arm, remedy):
    with pytest.raises(RobotError, match=remedy):
        feeler.detect(runs.touched().log, arm)


@pytest.mark.parametrize(
    "settings", [{"method": "papers"}, {"sensitivity": 0}, {"sensitivity": np.nan}, {"tare": -1}]
)
def test_impossible_settings_are_named(robot, settings):
    with pytest.raises(SettingError, match=next(iter(settings))):
        feeler.Sensor(robot, **settings)
