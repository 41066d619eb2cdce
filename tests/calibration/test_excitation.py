"""Planned motions, checked with Pinocchio's regressor and coal's distances."""

import functools
import itertools

import coal
import numpy as np
import pinocchio as pin
import pytest

from feeler.calibration.clearance import Clearance
from feeler.calibration.excitation import plan_excitation
from feeler.calibration.excitation_limits import ExcitationSettings
from feeler.errors import SettingError
from feeler.robot.file import load_robot
from feeler.robot.links import Shape
from feeler.robot.model import Robot
from feeler.robot.shapes import segment_distance
from feeler.simulation import random_motion
from tests.robot.oracle import Oracle, placement
from tests.robot.urdfs import SHAPED_ARMS

TOOL = (0.2, 0.04)
UR_POSE = (0.5, -1.6, 1.2, -1.2, -1.5, 0.0)


def boxy_arm():
    """Boxes, cylinders and a ball, on a rail."""
    rod = {"kind": "cylinder", "radius": 0.04, "length": 0.3, "xyz": (0, 0, 0.2)}
    beam = {"kind": "box", "size": (0.06, 0.08, 0.3), "xyz": (0, 0, 0.2), "rpy": (0, 0, 0.5)}
    rows = [
        ("prismatic", (1, 0, 0), 0.1, 0.4, {"kind": "sphere", "radius": 0.08}),
        ("revolute", (0, 0, 1), 0.1, 3.0, rod),
        ("revolute", (0, 1, 0), 0.4, 3.0, beam),
        ("revolute", (0, 1, 0), 0.4, 3.0, beam),
    ]
    links = [
        {"name": f"l{k}", "joint": f"j{k}", "type": kind, "axis": axis, "xyz": (0, 0, z), "shapes": [shape]}
        | {"lower": -limit, "upper": limit, "max_speed": limit}
        for k, (kind, axis, z, limit, shape) in enumerate(rows)
    ]
    return Robot(name="boxy", links=links, flange={"xyz": (0, 0, 0.35)})


@functools.cache
def planned(name, optimise=True, seed=0, tool_speed=1.0):
    robot = boxy_arm() if name == "boxy" else load_robot(name)
    settings = ExcitationSettings(seconds=20, rate=50, tool=TOOL, seed=seed, tool_speed=tool_speed)
    return robot, plan_excitation(robot, settings, optimise=optimise)


def solid(shape):
    return {
        "box": lambda: coal.Box(*shape.size),
        "sphere": lambda: coal.Sphere(shape.radius),
        "cylinder": lambda: coal.Cylinder(shape.radius, shape.length),
        "capsule": lambda: coal.Capsule(shape.radius, shape.length),
    }[shape.kind]()


def distance(first, second):
    return coal.distance(*first, *second, coal.DistanceRequest(), coal.DistanceResult())


def true_gaps(robot, poses, floor=0.0):
    """The least distance of each pair of parts that are not neighbours, and of each part to the floor."""
    parts = [
        (link.name, k, solid(shape), placement(shape.xyz, shape.rpy))
        for k, link in enumerate(robot.links)
        for shape in link.shapes
    ]
    tool = Shape(kind="capsule", length=TOOL[0], radius=TOOL[1], xyz=(0, 0, TOOL[0] / 2))
    on_flange = placement(robot.flange.xyz, robot.flange.rpy) * placement(tool.xyz, tool.rpy)
    parts.append(("the tool", len(robot.links) - 1, solid(tool), on_flange))
    ground, oracle, gaps = (
        (coal.Halfspace(np.array([0, 0, 1.0]), floor), coal.Transform3s()),
        Oracle.of(robot),
        {},
    )
    for q in poses:
        placed = []
        for name, k, body, local in parts:
            frame = oracle.pose(q, robot.links[k].joint) @ local.homogeneous
            placed.append((name, k, (body, coal.Transform3s(frame[:3, :3], frame[:3, 3]))))
        for (a, i, first), (b, j, second) in itertools.combinations([*placed, ("floor", 99, ground)], 2):
            if j - i > 1:
                gaps[a, b] = min(gaps.get((a, b), np.inf), distance(first, second))
    return gaps


@pytest.mark.parametrize("name", ["ur5", "panda", "boxy"])
def test_the_motion_keeps_to_the_limits_and_starts_and_ends_at_rest(name):
    robot, motion = planned(name)
    assert motion.t == pytest.approx(np.arange(1001) / 50)
    assert not motion.dq[[0, -1]].any()
    assert np.diff(motion.q, axis=0) * 50 == pytest.approx((motion.dq[1:] + motion.dq[:-1]) / 2, abs=1e-3)
    assert np.abs(np.diff(motion.dq, axis=0) * 50).max() <= 2 + 1e-9
    for link, q, dq in zip(robot.links, motion.q.T, motion.dq.T, strict=True):
        assert link.lower < q.min() < q.max() < link.upper
        assert 0.25 * link.max_speed < np.abs(dq).max() <= 0.5 * link.max_speed + 1e-9


@pytest.mark.parametrize("name", ["ur5", "panda", "boxy"])
def test_every_joint_crawls_both_ways_reverses_and_stands(name):
    _, motion = planned(name)
    for dq in motion.dq.T:
        for sign in (1, -1):
            assert np.count_nonzero((sign * dq > 0.002) & (sign * dq < 0.03)) >= 35
        assert np.count_nonzero(np.diff(np.sign(dq[dq != 0]))) >= 3
    standing = ~motion.dq.any(axis=1)
    assert np.count_nonzero(standing[1:] & ~standing[:-1]) == 4
    assert standing.sum() / 50 == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("name", ["ur5", "panda", "boxy"])
def test_coal_finds_every_sample_clear(name):
    robot, motion = planned(name)
    gaps = true_gaps(robot, motion.q)
    needed = {(a, b): gap for a, b, gap in motion.coverage.reduced}
    # The first link cannot sink, and the second's hub is as near the floor as it was built.
    needed |= {(robot.links[0].name, "floor"): -np.inf, (robot.links[1].name, "floor"): 0}
    assert all("the base" in pair for pair in motion.coverage.unchecked)
    assert {pair: gap for pair, gap in gaps.items() if gap < needed.get(pair, 0.05) - 1e-6} == {}
    assert motion.self_gap <= min(gap for pair, gap in gaps.items() if "floor" not in pair) + 1e-6


@pytest.mark.parametrize("name", [*SHAPED_ARMS, "boxy"])
def test_no_pose_that_coal_finds_touching_passes(name):
    robot = boxy_arm() if name == "boxy" else load_robot(name)
    clearance, limits = (
        Clearance(robot, -0.1, 0.0, TOOL),
        [(x.lower or -3, x.upper or 3) for x in robot.links],
    )
    poses = np.random.default_rng(1).uniform(*np.transpose(limits), (150, robot.joint_count))
    touching = np.array(
        [
            any(
                gap < -1e-6
                for pair, gap in true_gaps(robot, [q], -0.1).items()
                if pair not in clearance.coverage.unchecked
            )
            for q in poses
        ]
    )
    assert 0 < touching.sum() < len(poses)
    assert (clearance.slack(poses[touching]) < 0).all()


def test_segment_distance_agrees_with_coal_for_crossed_parallel_and_point_segments():
    random = np.random.default_rng(0)
    for case in range(200):
        centres, angles = random.normal(size=(2, 2, 3))
        lengths = random.choice([0.0, 0.5, 3.0], 2)
        turns = [pin.rpy.rpyToMatrix(angles[k * (case % 2)]) for k in range(2)]
        bodies = [(coal.Capsule(1e-3, lengths[k]), coal.Transform3s(turns[k], centres[k])) for k in range(2)]
        ends = [centres[k] + np.outer([-0.5, 0.5], lengths[k] * turns[k][:, 2]) for k in range(2)]
        assert segment_distance(*ends) == pytest.approx(distance(*bodies) + 2e-3, abs=1e-6)


def log_volume(robot, q, dq, ddq):
    """The mean log singular value of Pinocchio's regressor with rotors and friction, over its rank of 52."""
    oracle = Oracle.of(robot)
    weights = 1 / np.array([[link.max_effort] for link in robot.links])
    rows = [
        weights
        * np.hstack(
            [
                pin.computeJointTorqueRegressor(oracle.model, oracle.data, p, v, a),
                *map(np.diag, (a, v, np.sign(v))),
            ]
        )
        for p, v, a in zip(q, dq, ddq, strict=True)
    ]
    return np.log(np.linalg.svd(np.vstack(rows), compute_uv=False)[:52]).mean()


def test_the_optimised_motion_tells_more_than_unoptimised_ones():
    robot, best = planned("ur5", tool_speed=20)  # The random moves have no cap either.
    others = [planned("ur5", False, seed, 20)[1] for seed in range(3)]
    rivals = [(other.q, other.dq, other.ddq) for other in others]
    rivals += [random_motion(robot, 20.0, seed).at(best.t) for seed in range(3)]
    gain = log_volume(robot, best.q, best.dq, best.ddq) - max(log_volume(robot, *rival) for rival in rivals)
    assert np.exp(gain) > 1.1
    assert best.condition < min(other.condition for other in others)
    assert best.parameters == 52 + 6  # With a Stribeck term for each joint.


def test_start_range_speed_and_floor_are_kept():
    robot, reach = load_robot("ur10e"), (0.2, 0.6, 0.6, 0.6, 0.6, 1.0)
    settings = ExcitationSettings(
        seconds=10.01,
        rate=30,
        start=UR_POSE,
        range=reach,
        speed=[0.1],
        acceleration=[0.5],
        floor=0.02,
        tool=TOOL,
    )
    motion = plan_excitation(robot, settings, optimise=False)
    assert motion.q[0] == pytest.approx(UR_POSE)
    assert (np.abs(motion.q - UR_POSE) <= np.add(reach, 1e-9)).all()
    assert (np.abs(motion.dq) <= [0.1 * link.max_speed + 1e-9 for link in robot.links]).all()
    assert np.abs(motion.ddq).max() <= 0.5 + 1e-9
    assert motion.floor_gap >= 0.05


def test_a_mimic_joints_limits_bind_the_joint_that_moves_it():
    mimic = {
        "mimic": {"joint": "a", "multiplier": -2, "offset": 0.2},
        "lower": -0.6,
        "upper": 0.4,
        "max_speed": 1,
    }
    links = [
        {"name": "a", "joint": "a", "xyz": (0, 0, 1)},
        {"name": "b", "joint": "b", "xyz": (0.3, 0, 0)} | mimic,
    ]
    motion = plan_excitation(Robot(name="geared", links=links), ExcitationSettings(seconds=10))
    assert -0.1 < motion.q.min() < motion.q.max() < 0.4
    assert np.abs(motion.dq).max() == pytest.approx(0.25)


def test_parts_without_a_shape_get_stand_ins_that_keep_off_the_floor():
    ur = load_robot("ur10e")
    marker = {"kind": "box", "size": (0.01, 0.01, 0.01)}
    links = [dict(link) | {"shapes": [marker] if link is ur.links[-1] else []} for link in ur.links]
    bare = Clearance(ur.replace(links=links), 0.0, 0.05)
    assert bare.coverage.guessed == tuple(link.name for link in ur.links)
    assert bare.slack(np.array(UR_POSE)) > 0 > bare.slack(np.array([0, 0.2, 0, 0, 0, 0]))
    loaded = Clearance(ur.replace(payload={"mass": 1, "com": (0, 0, 0.6)}), 0.0, 0.05)
    assert loaded.coverage.guessed == ("the tool",)
    assert loaded.describe_tightest(np.array(UR_POSE)).startswith("the tool is -")


def test_a_slide_without_limits_needs_a_range():
    robot = Robot(
        name="rail", links=[{"name": "cart", "joint": "rail", "type": "prismatic", "axis": (1, 0, 0)}]
    )
    with pytest.raises(SettingError, match="the slide rail has no limits"):
        plan_excitation(robot, ExcitationSettings())
    assert np.abs(plan_excitation(robot, ExcitationSettings(seconds=10, range=[0.1])).q).max() <= 0.1
