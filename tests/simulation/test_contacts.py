import math

import numpy as np
import pytest

import feeler
from feeler.errors import SettingError
from feeler.live.reactions import Command, Reactor
from feeler.robot.kinematics import jacobian, link_poses
from feeler.simulation import Motion, Plant, Prop, Response, dummy, hand, in_the_way, run_loop
from feeler.simulation.follower import Follower

POSE = np.array([0.0, -1.2, 1.5, -1.87, -1.57, 0.0])
IDEAL = Plant.ideal(signal="torque")


def slider(mass, max_effort=None):
    """A ball of 0.1 m radius that slides along x."""
    link = {"name": "ram", "joint": "slide", "type": "prismatic", "axis": (1, 0, 0), "max_effort": max_effort}
    body = {"mass": mass, "inertia": (1, 0, 0, 1, 0, 1), "shapes": [{"kind": "sphere", "radius": 0.1}]}
    return feeler.Robot(name="slider", links=[link | body])


def steady(speed, seconds):
    return Motion([0, seconds], [[0], [speed * seconds]], [[speed], [speed]])


def test_a_free_dummy_feels_the_peak_of_the_two_body_formula():
    prop = dummy((0.15, 0, 0), (-1, 0, 0), stiffness=25_000, mass=4.0)
    (press,) = run_loop(slider(2000.0), steady(0.5, 0.25), [prop], plant=IDEAL).presses
    assert (press.kind, press.clamping_force) == ("collision", None)
    assert (press.start, press.speed) == pytest.approx((0.1, 0.5), abs=0.002)
    assert press.peak_force == pytest.approx(0.5 * math.sqrt(4.0 * 25_000), rel=0.06)


def test_a_clamped_dummy_is_its_spring_until_the_drive_has_no_more():
    prop = dummy((0.101, 0, 0), (-1, 0, 0), stiffness=10_000)
    run = run_loop(slider(5.0, max_effort=200), steady(0.02, 1.6), [prop], plant=IDEAL)
    (press,) = run.presses
    assert press.kind == "contact"
    assert press.clamping_force == pytest.approx(10_000 * (run.log.q[275, 0] - 0.001), rel=0.02)
    assert run.forces["dummy"][-1] == pytest.approx([-200, 0, 0], abs=8)
    assert run.log.contact.tolist() == (run.log.t >= press.start).tolist()


def test_an_arm_that_is_held_far_behind_its_programme_ends_the_run():
    prop = dummy((0.2, 0, 0), (-1, 0, 0))
    run = run_loop(slider(1.0, max_effort=50), steady(3.0, 2.0), [prop], plant=IDEAL)
    assert run.is_cut_short
    assert run.log.t[-1] < 1


def test_a_hand_keeps_its_force_on_a_moving_link_and_the_joints_feel_just_that():
    robot = feeler.load_robot("ur5e")
    motion = Motion([0, 1.5], [POSE, POSE + 0.3])
    run = run_loop(robot, motion, [hand(robot, 0.2, 1.0, (0, 0, -40), joint=3)], plant=IDEAL)
    (press,) = run.presses
    assert (press.kind, press.joint) == ("contact", 3)
    assert (press.peak_force, press.clamping_force) == pytest.approx((40, 40), abs=1)
    assert (press.start, press.end) == pytest.approx((0.2, 1.2), abs=0.07)
    poses = link_poses(robot, run.log.q[350])
    point = (poses[2] @ [*press.point_in_link, 1])[:3]
    expected = run.forces["hand"][700] @ jacobian(robot, poses, 2, point)[:3]
    assert run.external_torque[350] == pytest.approx(expected, abs=0.2)
    free = run_loop(robot, motion, plant=IDEAL, seconds=0.71)
    assert free.log.torque[350] - run.log.torque[350] == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize("name", ["ur3e", "panda", "iiwa14"])
def test_a_dummy_in_the_way_is_met_on_time(name):
    robot = feeler.load_robot(name)
    start = np.resize([0.0, -0.8, 0.0, -1.5], robot.joint_count)
    motion = Motion([0, 0.6], [start, start + 0.1 * np.eye(len(start))[0]])
    run = run_loop(
        robot, motion, [dummy(*in_the_way(robot, motion, 0.3), width=0.01)], plant=IDEAL, seconds=0.4
    )
    assert run.presses[0].start == pytest.approx(0.3, abs=0.01)


def test_a_callers_own_body_gives_up_the_momentum_that_the_forces_show():
    speeds = []

    def throw(model, data, t):
        if t == 0:
            data.qvel[1] = -1.0
        speeds.append(data.qvel[1])

    ball = '<body pos="0.2 0 0"><joint type="slide" axis="1 0 0"/><geom size="0.05" mass="2"/></body>'
    run = run_loop(slider(50.0), steady(0, 0.3), [Prop("ball", ball, throw)], plant=IDEAL)
    assert speeds[-1] > -0.1
    assert -0.001 * run.forces["ball"][:, 0].sum() == pytest.approx(2 * (speeds[-1] + 1), rel=0.01)


def test_the_controller_brakes_on_its_path_after_its_delay_and_returns_from_a_retreat():
    follower = Follower(steady(1.0, 9.0), Response(delay=0.02, braking=5.0, rise=0.04), 0.001, 0.004)
    targets = []
    for seconds, command in [(0.5, ("retreating", 0, np.array([-0.2]))), (3, ("working", 1, np.zeros(1)))]:
        for _ in range(round(seconds / 0.004)):
            follower.obey(Command(*command))
            targets += [follower.step() for _ in range(4)]
    q, dq, ddq = np.array(targets)[..., 0].T
    assert q[:500].max() == pytest.approx(0.02 + 0.04 / 2 + 1 / (2 * 5.0), abs=0.002)
    assert dq[499] == pytest.approx(-0.2)
    assert np.abs(ddq[:500]).max() == pytest.approx(5.0)
    assert np.abs(np.diff(ddq[:500])).max() == pytest.approx(5.0 * 0.001 / 0.04)
    assert np.diff(dq) == pytest.approx(0.001 * ddq[:-1], abs=1e-9)
    assert q[-1] == pytest.approx(follower.progress, abs=0.002)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"props": [Prop("a", "<body")]}, "one <body>"),
        ({"props": [Prop("a", "<body><geom/></body>")]}, "MuJoCo says"),
        ({"props": [Prop("a", "<body/>")] * 2}, "two props are named 'a'"),
        ({"props": [dummy((0.09, 0, 0), (-1, 0, 0))]}, "'dummy' starts 10 mm inside link 1"),
        ({"reactor": Reactor()}, "needs a sensor"),
    ],
)
def test_a_loop_that_cannot_work_is_refused(more, message):
    with pytest.raises(SettingError, match=message):
        run_loop(slider(1.0), steady(0, 0.1), plant=IDEAL, **more)
