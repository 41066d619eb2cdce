"""Each mistake, put into a log from MuJoCo, is named alone; sound logs get no warning."""

import re
from dataclasses import replace

import numpy as np
import pytest

import feeler
from feeler.diagnosis.check import Inspector
from tests.diagnosis import mistakes
from tests.diagnosis.mistakes import kinds, misnamed, warnings

ALPHABETICAL = [2, 1, 0, 3, 4, 5]  # A UR's elbow, shoulder_lift and shoulder_pan.


def listed(key, message):
    return [float(value) for value in re.search(rf"`{key} = \[?([^`\]]*)", message)[1].split(",")]


@pytest.mark.parametrize("name", ["ur5e", "panda", "aubo_i5"])
def test_a_sound_log_with_touches_gets_no_finding(record, name):
    assert feeler.check(*record(name)).findings == ()


@pytest.mark.parametrize("name", ["ur5e", "panda"])
def test_each_mistake_is_named_alone(record, name):
    # With no tool and no friction, the Panda's last torque sensor reads little but noise.
    assert misnamed(*record(name), skip={"sign 7"}) == {}


def test_alphabetical_order_is_called_so(record):
    log, robot = record("ur5e")
    (finding,) = warnings(mistakes.reordered(log, ALPHABETICAL), robot)
    assert "alphabetical order: the log seems to hold elbow_joint, shoulder_lift_joint, sh" in finding.message


def test_the_order_in_the_remedy_mends_any_shuffle(record):
    log, robot = record("aubo_i5")
    shuffled = mistakes.reordered(log, [3, 0, 4, 1, 5, 2])
    (finding,) = warnings(shuffled, robot)
    columns = [int(number) - 1 for number in finding.message.split("in the order ")[1][:-1].split(",")]
    assert np.array_equal(mistakes.reordered(shuffled, columns).q, log.q)


def test_a_tilted_arm_gets_its_gravity(record):
    gravity = (4.0, -3.0, -8.44)
    log, robot = record("aubo_i5", gravity=gravity)
    (finding,) = warnings(log, robot)
    assert listed("gravity", finding.message) == pytest.approx(gravity, abs=0.3)
    assert kinds(log, robot.replace(gravity=listed("gravity", finding.message))) == []


@pytest.mark.parametrize(("gravity", "words"), [((0, 0, 9.81), "ceiling"), ((-9.81, 0, 0), "wall")])
def test_a_usual_mount_is_named(record, gravity, words):
    log, robot = record("aubo_i5")
    (finding,) = warnings(mistakes.remounted(log, robot, gravity), robot)
    assert words in finding.message
    assert listed("gravity", finding.message) == list(gravity)


def test_a_payload_is_weighed(record):
    log, robot = record("ur5e", payload=2.5)
    (finding,) = warnings(log, robot)
    assert listed("mass", finding.message) == pytest.approx([2.5], abs=0.5)  # The links are 10 % off.
    assert listed("com", finding.message) == pytest.approx([0, 0, 0.08], abs=0.05)


def test_a_payload_that_is_gone_is_named(record):
    log, robot = record("panda")
    (finding,) = warnings(log, robot.replace(payload={"mass": 2.5, "com": (0, 0, 0.08)}))
    assert float(re.search(r"about (\S+) kg less", finding.message)[1]) == pytest.approx(2.5, abs=0.3)


def test_a_calibrated_robot_notices_a_lighter_payload(record):
    free, robot = record("aubo_i5", seed=1, touches=0)
    calibrated = feeler.calibrate(free, robot).robot
    log, _ = record("aubo_i5")
    assert kinds(log, calibrated) == []
    assert kinds(mistakes.flipped(log, 5), calibrated) == ["sign_flipped"]
    assert kinds(mistakes.loaded(log, robot, 1.0), calibrated) == ["payload"]
    assert kinds(mistakes.loaded(log, robot, 1.0), robot) == []


def test_mistakes_beside_the_usual_ones_are_not_taken_for_them(record):
    log, robot = record("aubo_i5")
    backwards = mistakes.signs(log, [2])
    assert kinds(replace(log, q=log.q * backwards, dq=log.dq * backwards), robot) == ["position_reversed"]
    assert kinds(replace(log, q=log.q + np.pi / 2 * (backwards < 0)), robot) == ["zero_offset"]
    assert kinds(replace(log, current=1000 * log.current), robot) == ["effort_scale"]
    assert kinds(replace(log, current=0 * log.current), robot) == ["no_effort"]
    assert kinds(replace(log, t=1000 * log.t), robot) == ["time_unit"]
    assert kinds(replace(log, current=log.current[:, ALPHABETICAL]), robot) == ["model_mismatch"]


@pytest.mark.parametrize(
    ("spoil", "words", "joints"),
    [
        (lambda dq: 0 * dq, "is zero", (1, 2, 3, 4, 5, 6)),
        (np.degrees, "deg/s", (1, 2, 3, 4, 5, 6)),
        (lambda dq: 2 * dq, "is 2 times", (1, 2, 3, 4, 5, 6)),
        (lambda dq: dq * [1, 1, 1, -1, 1, 1], "opposite sign", (4,)),
        (lambda dq: dq[:, ALPHABETICAL], "that of joint 3, 1", (1, 3)),
    ],
)
def test_a_wrong_velocity_is_explained(record, spoil, words, joints):
    log, robot = record("aubo_i5")
    (finding,) = warnings(replace(log, dq=spoil(log.dq)), robot)
    assert (finding.kind, finding.joints) == ("velocity_mismatch", joints)
    assert words in finding.message


def test_wrapped_and_wound_up_angles_are_no_mistake(record):
    log, robot = record("aubo_i5")
    assert kinds(replace(log, q=log.q % (2 * np.pi)), robot) == []
    assert kinds(replace(log, q=log.q + np.array([0, 0, 0, 0, 0, 40 * np.pi])), robot) == []


def test_two_mistakes_are_both_named_and_either_can_be_ignored(record):
    log, robot = record("ur5e")
    spoilt = mistakes.reordered(mistakes.mislabelled(log), ALPHABETICAL)
    assert sorted(kinds(spoilt, robot)) == ["current_as_torque", "joint_order"]
    heavy = mistakes.flipped(mistakes.loaded(log, robot, 3), 3)
    assert [one.kind for one in feeler.check(heavy, robot, ignore=["payload"]).findings] == ["sign_flipped"]


def test_without_torque_constants_the_rest_is_still_checked(record):
    log, robot = record("ur5e")
    bare = feeler.load_robot("ur5e")
    assert [finding.kind for finding in feeler.check(log, bare).findings] == ["no_torque_constants"]
    assert kinds(mistakes.reordered(log, ALPHABETICAL), bare) == ["joint_order"]
    assert kinds(mistakes.mislabelled(log), bare) == ["current_as_torque"]
    assert kinds(replace(log, current=log.joint_torque(robot)), bare) == ["torque_as_current"]


def test_a_standing_arm_says_what_it_cannot_tell():
    robot = feeler.load_robot("panda")
    t, q = np.arange(600) / 200, np.tile([0, 0.6, 0, -1.6, 0, 2.0, 0.8], (600, 1))
    noise = np.random.default_rng(0).normal(0, 0.05, q.shape)
    empty = feeler.Log(t, q, torque=noise)
    sound = replace(empty, torque=noise + mistakes.weight(robot, empty))
    assert [finding.kind for finding in feeler.check(sound, robot).findings] == ["little_motion"]
    assert kinds(mistakes.in_degrees(sound), robot) == ["degrees"]
    (finding,) = warnings(mistakes.flipped(sound, 2), robot)
    assert (finding.kind, finding.joints) == ("model_mismatch", (2,))
    assert "cannot tell the cause, which may be a flipped sign" in finding.message


@pytest.mark.parametrize("rows", [1, 37, 1000])
def test_chunks_give_the_whole_logs_findings(record, rows):
    log, robot = record("ur5e", payload=2.5)
    inspector = Inspector(robot)
    for start in range(0, len(log), rows):
        inspector.add(log[start : start + rows])
    assert inspector.finish().findings == feeler.check(log, robot).findings != ()


def test_a_short_motion_in_a_long_standstill_is_enough(record):
    log, robot = record("aubo_i5")
    rows = np.r_[np.tile(np.arange(80), 2000), np.arange(len(log))]
    long = replace(log[rows], t=np.arange(len(rows)) / 200)
    assert kinds(mistakes.flipped(long, 5), robot) == ["sign_flipped"]
