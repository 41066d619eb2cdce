"""Locating from end to end: MuJoCo's logs through `calibrate`, `detect` and `Sensor`."""

import math

import numpy as np
import pytest

import feeler
from feeler.simulation import Motion, Plant, Touch, random_motion, random_touches, simulate
from tests.locating.mesh_arm import touched_arm
from tests.locating.rigs import ON_SENSOR, PLANT, calibration, wide_motion
from tests.robot.oracle import Oracle

BENT = np.array([0.3, -1.1, 1.5, -0.9, 1.3, 0.4])


@pytest.fixture(scope="module")
def touched():
    motion = random_motion(ON_SENSOR, 13, seed=1)
    return simulate(ON_SENSOR, motion, random_touches(ON_SENSOR, motion, 4, 1, joints=[2, 3]), PLANT, seed=1)


def standing(*touches):
    return simulate(ON_SENSOR, Motion([0, 3], [BENT, BENT]), touches, PLANT, seed=2).log


def test_pushes_and_hits_are_located_on_a_moving_arm(touched):
    events = feeler.detect(touched.log, calibration().robot).touches
    for event, touch in zip(events, touched.touches, strict=True):
        assert (event.kind, event.joint) == (touch.kind, touch.joint)
        assert math.dist(event.point_in_link, touch.point_in_link) < min(0.008, event.point_uncertainty)
        share = 0.02 if touch.kind == "contact" else 0.15
        assert math.dist(event.force_in_link, touch.force_in_link) < share * math.hypot(*touch.force_in_link)


def test_a_sensor_gives_the_same_points_live_and_one_before_the_push_ends(touched):
    log, robot, push = touched.log, calibration().robot, touched.touches[0]
    sensor, early = feeler.Sensor(robot), None
    for t, q, dq, torque, wrench in zip(log.t, log.q, log.dq, log.torque, log.base_wrench, strict=True):
        sensor.step(t, q, torque=torque, dq=dq, base_wrench=wrench)
        if early is None and t > (push.start + push.end) / 2:
            early = sensor.event
    assert sensor.finish().events == feeler.detect(log, robot).events
    assert math.dist(early.point_in_link, push.point_in_link) < 0.008


def test_a_push_through_the_joints_axes_is_felt_by_the_base_sensor_alone():
    # The first two axes meet at the origin of link 2.
    push = Touch("contact", 1, 2, 2, (0, 0, 0.2185), (0, 0, -40))
    run = simulate(ON_SENSOR, Motion([0, 3], [BENT, BENT]), [push], PLANT)
    assert np.abs(run.external_torque).max() < 1e-6
    assert feeler.detect(run.log, calibration().robot, base_sensor=False).events == ()
    (event,) = feeler.detect(run.log, calibration().robot).events
    assert (event.kind, event.joint) == ("contact", 2)
    assert event.point_in_link == pytest.approx(push.point_in_link, abs=0.003)
    assert event.force_in_link == pytest.approx(push.force_in_link, abs=0.8)


def test_a_hand_that_moves_on_is_located_where_it_pushed_hardest():
    first = Touch("contact", 0.5, 1.7, 3, (-0.1, 0.066, 0.02), (0, -36, 0))
    second = Touch("contact", 1.35, 2.35, 3, (-0.3, 0, 0.08), (0, 0, -40))
    (event,) = feeler.detect(standing(first, second), calibration().robot).touches
    assert event.point_in_link == pytest.approx(second.point_in_link, abs=0.003)
    assert event.force_in_link == pytest.approx(second.force_in_link, abs=0.8)


def test_without_noise_the_joints_alone_locate_pushes_on_the_last_link():
    arm, plant = feeler.load_robot("ur5e"), Plant.ideal(signal="torque", rate=125)
    robot = feeler.calibrate(simulate(arm, wide_motion(arm, 12), plant=plant).log, arm).robot
    motion = random_motion(arm, 19, seed=1)
    run = simulate(arm, motion, random_touches(arm, motion, 6, 1, kinds=["contact"], joints=[6]), plant)
    for event, touch in zip(feeler.detect(run.log, robot).touches, run.touches, strict=True):
        assert (event.joint, event.located_by) == (6, "joints")
        assert math.dist(event.point_in_link, touch.point_in_link) < 0.01
        pose = Oracle.of(arm).pose(np.array(event.q), arm.joint_names[-1])
        assert event.point_in_base == pytest.approx(pose[:3] @ (*event.point_in_link, 1))


def test_a_mesh_shaped_arm_is_located_at_mujocos_own_contact_points(tmp_path):
    robot, log, contacts = touched_arm(tmp_path, 12)
    assert all(shape.mesh for link in robot.links for shape in link.shapes)
    assert len(contacts) == 12
    for event, contact in zip(feeler.detect(log, robot).touches, contacts, strict=True):
        assert event.joint == contact.joint
        assert math.dist(event.point_in_link, contact.point) < 0.015
