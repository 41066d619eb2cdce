"""Dynamics and kinematics against Pinocchio."""

import numpy as np
import pinocchio as pin
import pytest

from feeler.errors import SettingError
from feeler.robot.dynamics import dynamics_terms
from feeler.robot.file import BUILT_IN_ARMS, load_robot, save_robot
from feeler.robot.kinematics import flange_pose, jacobian, link_poses
from tests.robot import urdfs
from tests.robot.oracle import Oracle, inertia_of


def assert_agrees(robot, oracle, random, samples=70):
    q, dq = random.uniform(-3, 3, (2, samples, robot.joint_count))
    np.testing.assert_allclose(dynamics_terms(robot, q, dq), oracle.terms(q, dq), rtol=0, atol=1e-9)
    poses, point = link_poses(robot, q[:2]), random.uniform(-0.3, 0.3, 3)
    for place, link in enumerate(robot.links):
        jacobians = jacobian(robot, poses, place, poses[:, place, :3] @ [*point, 1])
        for row in range(2):
            np.testing.assert_allclose(poses[row, place], oracle.pose(q[row], link.joint), rtol=0, atol=1e-9)
            expected = oracle.jacobian(q[row], link.joint, point)
            np.testing.assert_allclose(jacobians[row], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", BUILT_IN_ARMS)
def test_built_in_arms_agree_with_pinocchio(name):
    robot = load_robot(name)
    assert_agrees(robot, Oracle.of(robot), np.random.default_rng(0))


def random_chain(random):
    """Return URDF text, the driven joints and the mimics. Every chain has each kind of joint."""
    parts, mimics, parent = [urdfs.link("base")], {}, "base"
    driven = [f"drive{k}" for k in range(random.integers(3, 8))]

    def add(name, parent, kind, follows=False):
        if follows:
            leader = str(random.choice([*driven, *mimics]))
            mimics[name] = (leader, random.uniform(-1.2, 1.2), random.uniform(-0.5, 0.5))
        axis = (
            random.normal(size=3)
            if random.random() < 0.6
            else random.choice([-1, 1]) * random.permutation([1, 0, 0])
        )
        rpy = random.uniform(-3, 3, 3) if random.random() < 0.6 else random.integers(-2, 3, 3) * np.pi / 2
        xyz, com = random.uniform(-0.3, 0.3, (2, 3))
        parts.append(
            urdfs.joint(
                name, parent, f"{name}_link", kind, xyz, rpy, axis / np.linalg.norm(axis), mimics.get(name)
            )
        )
        body = random.uniform(0.2, 5), com, random.uniform(-3, 3, 3), random.uniform(0.03, 0.05, 3)
        parts.append(urdfs.link(f"{name}_link", *body))
        return f"{name}_link"

    kinds = random.permutation(np.resize(["revolute", "continuous", "prismatic"], len(driven)))
    mounts = random.integers(len(driven), size=3)
    for place, (name, kind) in enumerate(zip(driven, kinds, strict=True)):
        if place == mounts[0]:
            parent = add("bracket", parent, "fixed")
        if place == mounts[1]:
            parent = add("follower", parent, random.choice(["revolute", "prismatic"]), follows=True)
        if place == mounts[2]:
            add("piston", add("rod", parent, "revolute", follows=True), "prismatic", follows=True)
        parent = add(name, parent, kind)
    add("tool", parent, "fixed")
    return urdfs.urdf(*random.permutation(parts)), driven, mimics


@pytest.mark.parametrize("seed", range(40))
def test_random_chains_agree_with_pinocchio(load, tmp_path, seed):
    random = np.random.default_rng(seed)
    text, driven, mimics = random_chain(random)
    gravity, rotors = random.normal(size=3), random.uniform(0, 2, len(driven)).tolist()
    gravity *= 9.81 / np.linalg.norm(gravity)
    robot = load(
        f"""urdf = "arm.urdf"
        tip = "tool_link"
        gravity = {gravity.tolist()}
        drives.rotor_inertia = {rotors}
        [payload]
        mass = 2.5
        com = [0.02, -0.05, 0.1]
        inertia = [0.02, 0.001, 0, 0.03, -0.002, 0.025]""",
        text,
    )
    model = pin.buildModelFromXML(text)
    tool = model.frames[model.getFrameId("tool_link")]
    model.appendBodyToJoint(tool.parentJoint, inertia_of(robot.payload), tool.placement)
    model.gravity.linear = gravity
    oracle = Oracle(model, driven, mimics, rotors)
    assert list(robot.joint_names) == driven
    assert_agrees(robot, oracle, random)
    q = random.normal(size=len(driven))
    assert flange_pose(robot, q) == pytest.approx(
        oracle.pose(q, driven[-1]) @ tool.placement.homogeneous, abs=1e-9
    )
    save_robot(robot, tmp_path / "saved.toml")
    assert load_robot(tmp_path / "saved.toml") == robot


def test_the_ur10es_gravity_torque_is_what_its_controller_logged():
    q = [-0.2793, -1.9458, -1.6659, -1.5276, 0.9891, 0.3912]
    robot = load_robot("ur10e")
    computed = dynamics_terms(robot, q, np.zeros(6)).gravity[0]
    assert computed == pytest.approx([0, 67.7470, 37.7165, 2.6810, -0.4481, 0], abs=1e-4)
    # The controller takes gravity as 9.82 m/s².
    as_logged = dynamics_terms(robot.replace(gravity=(0, 0, -9.82)), q, np.zeros(6)).gravity[0]
    assert as_logged == pytest.approx([0, 67.8151, 37.7561, 2.6838, -0.4485, 0], abs=2e-3)


def test_the_terms_are_linear_in_the_inertias():
    robot, random = load_robot("panda"), np.random.default_rng(1)
    q, dq = random.normal(size=(2, 5, 7))
    part = random.normal(size=(7, 4, 4))
    part += part.transpose(0, 2, 1)
    both = np.add(dynamics_terms(robot, q, dq, part), dynamics_terms(robot, q, dq, robot.inertias - part))
    np.testing.assert_allclose(both, dynamics_terms(robot, q, dq), atol=1e-9)


def test_the_jacobian_of_link_minus_one_is_the_last_links():
    robot = load_robot("ur5")
    poses, point = link_poses(robot, np.ones(6)), np.array([0.1, 0.2, 0.3])
    assert np.array_equal(jacobian(robot, poses, -1, point), jacobian(robot, poses, 5, point))


@pytest.mark.parametrize("count", [5, 7])
def test_poses_need_one_position_for_each_joint(count):
    with pytest.raises(SettingError, match="has 6 joints"):
        link_poses(load_robot("ur5"), np.zeros(count))
