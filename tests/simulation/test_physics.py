"""The simulated arm against closed forms and Pinocchio."""

import numpy as np
import pinocchio as pin
import pytest

from feeler.robot.file import BUILT_IN_ARMS, load_robot
from feeler.robot.model import Robot
from feeler.simulation import Motion, Plant, Touch, random_motion, random_touches, simulate
from tests.robot.oracle import Oracle, placement

QUIET = {"noise": 0.0, "encoder_step": 0.0, "mass_error": 0.0}


def driven(robot, **changes):
    return robot.replace(drives={"torque_constant": [1.0] * robot.joint_count}, **changes)


def turntable(**changes):
    link = {"name": "disc", "joint": "turn", "mass": 10.0, "com": (0.3, 0, 0), "inertia": (1, 0, 0, 1, 0, 1)}
    return driven(Robot(name="turntable", links=[link]), **changes)


def odd_arm():
    """Slanted axes, a slide, a payload on a turned flange, a tilted mounting and a base sensor."""
    body = {"mass": 3.0, "com": (0.1, -0.05, 0.08), "inertia": (0.05, 0.004, -0.003, 0.06, 0.002, 0.04)}
    joints = [("revolute", (0, 0.6, 0.8)), ("prismatic", (1, 1, 0)), ("revolute", (1, 0, 0))]
    links = [
        {"name": f"l{k}", "joint": f"j{k}", "type": kind, "axis": axis, "xyz": (0.1, 0.05, 0.2)}
        | {"rpy": (0.4, -0.7, 1.1 * k)}
        | body
        for k, (kind, axis) in enumerate(joints)
    ]
    return driven(
        Robot(name="odd", links=links),
        gravity=(3.0, -4.0, -8.4),
        flange={"xyz": (0, 0.1, 0.1), "rpy": (0.3, 0.9, -0.5)},
        payload={"mass": 1.5, "com": (0.02, 0.0, 0.1)},
        base_sensor={"position": (0.01, 0.02, -0.06)},
    )


def standing(q, seconds):
    return Motion([0, seconds], [q, q])


def acceleration(log):
    return np.gradient(log.dq, log.t, axis=0)


@pytest.mark.parametrize("signal", ["current", "torque"])
@pytest.mark.parametrize("robot", [odd_arm(), driven(load_robot("panda"))], ids=["odd", "panda"])
def test_the_log_obeys_pinocchios_equation_of_motion(robot, signal):
    motion = random_motion(robot, 4.0, seed=3)
    push = Touch("contact", 1.0, 2.5, 3, (0.05, 0.02, 0.1), (20.0, -30.0, 10.0))
    plant = Plant.ideal(rate=1000, signal=signal, mass_error=0.1)
    run = simulate(robot, motion, [push], plant)
    log, oracle, ddq = run.log, Oracle.of(run.robot), acceleration(run.log)
    assert np.abs(log.dq).max() > 0.2
    for row in range(5, len(log) - 5, 37):
        rotation = oracle.pose(log.q[row], robot.joint_names[2])[:3, :3]
        force = push.level(log.t[row]) * rotation @ push.force_in_link
        external = force @ oracle.jacobian(log.q[row], robot.joint_names[2], push.point_in_link)[:3]
        assert run.external_torque[row] == pytest.approx(external, abs=1e-9)
        needed = oracle.torque(log.q[row], log.dq[row], ddq[row])
        assert log.effort[row] + external == pytest.approx(needed, abs=0.03)


def test_a_link_side_sensor_sees_no_friction():
    robot = load_robot("iiwa14")
    run = simulate(robot, random_motion(robot, 3.0, seed=1), plant=Plant(signal="torque", rate=1000, **QUIET))
    log, oracle, ddq = run.log, Oracle.of(robot), acceleration(run.log)
    errors = [log.torque[k] - oracle.torque(log.q[k], log.dq[k], ddq[k]) for k in range(5, len(log), 20)]
    assert np.abs(run.friction).max() > 5
    assert np.quantile(np.abs(errors), 0.99) < 0.02


@pytest.mark.parametrize("speed", [0.02, -0.05, 1.0])
@pytest.mark.parametrize("scale", [1.0, 1.3])
def test_sliding_friction_follows_its_formula(speed, scale):
    motion = Motion([0, 1.5], [[0], [1.5 * speed]], [[speed], [speed]])
    robot = turntable()
    usual = simulate(robot, standing([0], 0.01)).drives
    log = simulate(robot, motion, plant=Plant(friction_scale=scale, **QUIET)).log
    dry = usual.coulomb[0] * (1 + 0.25 * np.exp(-((speed / 0.03) ** 2)))
    assert log.current[-1, 0] == pytest.approx(
        scale * (np.sign(speed) * dry + usual.viscous[0] * speed), 1e-3
    )


def test_friction_grows_with_the_load():
    robot, motion = turntable(gravity=(0, -9.81, 0)), Motion([0, 1], [[-0.5], [0.0]], [[0.5], [0.5]])
    loaded, plain = (simulate(robot, motion, plant=Plant(load_friction=x, **QUIET)) for x in (0.05, 0.0))
    assert (loaded.log.current - plain.log.current)[-1, 0] == pytest.approx(0.05 * 10 * 9.81 * 0.3, rel=0.01)


@pytest.mark.parametrize(("share", "moves"), [(0.95, False), (1.1, True)])
def test_a_standing_joint_holds_any_torque_below_breakaway(share, moves):
    robot, plant = turntable(), Plant(load_friction=0.0, **QUIET)
    breakaway = 1.25 * simulate(robot, standing([0], 0.01)).drives.coulomb[0]
    push = Touch("contact", 0.1, 1.1, 1, (1, 0, 0), (0, share * breakaway, 0))
    log = simulate(robot, standing([0], 1.2), [push], plant).log
    assert (np.abs(log.q).max() > 1e-6) == moves
    assert (np.abs(log.current).max() > 0.01 * breakaway) == moves


def test_a_hit_delivers_the_impulse_of_a_half_sine():
    hit = Touch("collision", 0.1, 0.12, 1, (0.5, 0, 0), (0, 100, 0))
    run = simulate(turntable(), standing([0], 1.0), [hit], Plant.ideal(rate=1000))
    impulse = 2 / np.pi * 50 * 0.02
    assert run.external_torque.sum() / 1000 == pytest.approx(impulse, rel=0.005)
    assert run.log.current.sum() / 1000 == pytest.approx(-impulse, rel=0.005)


def test_the_base_sensor_reads_the_weight_and_the_push_that_the_arm_puts_on_it():
    robot = turntable(base_sensor={"position": (0, 0, -0.1)})
    push = Touch("contact", 0.2, 1.2, 1, (0.4, 0, 0.2), (-30, 0, 0))
    wrench = simulate(robot, standing([0], 1.3), [push], Plant.ideal()).log.base_wrench
    assert wrench[0] == pytest.approx([0, 0, -98.1, 0, 0.3 * 98.1, 0], abs=1e-6)
    assert wrench[350] - wrench[0] == pytest.approx([-30, 0, 0, 0, -30 * 0.3, 0], abs=1e-6)


def test_a_tilted_and_biased_base_sensor_agrees_with_pinocchio_in_motion():
    robot, tilt, bias = odd_arm(), (0.02, -0.05, 0.4), (1, 2, 3, 4, 5, 6)
    plant = Plant.ideal(rate=1000, base_tilt=tilt, base_bias=bias)
    log = simulate(robot, random_motion(robot, 4.0, seed=3), plant=plant).log
    oracle, ddq = Oracle.of(robot), acceleration(log)
    for row in range(5, len(log) - 5, 53):
        oracle.torque(log.q[row], log.dq[row], ddq[row])
        on_base = -oracle.data.liMi[1].act(pin.Force(oracle.data.f[1]))
        expected = placement(robot.base_sensor.position, tilt).actInv(on_base).vector + bias
        assert log.base_wrench[row] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("name", BUILT_IN_ARMS)
def test_every_built_in_arm_tracks_its_motion_through_touches(name):
    robot = driven(load_robot(name), payload={"mass": 1.0, "com": (0, 0, 0.05)})
    motion = random_motion(robot, 7.0, seed=2)
    log = simulate(robot, motion, random_touches(robot, motion, 2, seed=2), Plant(rate=100)).log
    assert np.abs(log.q - motion.at(log.t)[0]).max() < 0.03
