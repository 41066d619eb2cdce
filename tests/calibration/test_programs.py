"""The excitation in a cell, and as URScript. Distances are coal's, and speeds Pinocchio's."""

import functools
import json
import re

import coal
import numpy as np
import pytest
import tomli_w

from feeler.calibration.clearance import Clearance
from feeler.calibration.excitation import plan_excitation
from feeler.calibration.excitation_limits import ExcitationSettings
from feeler.calibration.programs import urscript
from feeler.robot.file import BUILT_IN_ARMS, load_robot
from feeler.robot.links import Shape
from feeler.robot.obstacles import Obstacle
from tests.calibration.test_excitation import TOOL, UR_POSE, distance, solid
from tests.robot.oracle import Oracle, placement
from tests.station.cell import SAFETY

OBSTACLES = (
    Obstacle("wall", Shape(kind="box", size=(0.02, 4, 3), xyz=(-0.45, 0, 0.5))),
    Obstacle("post", Shape(kind="cylinder", radius=0.03, length=2, xyz=(0.3, -0.45, 0.5))),
    Obstacle("table", Shape(kind="box", size=(0.6, 0.6, 0.1), xyz=(0, 0, -0.05))),
)


@functools.cache
def in_a_cell():
    robot = load_robot("ur5e")
    settings = ExcitationSettings(
        seconds=20, start=UR_POSE, floor=-0.8, tool=TOOL, tool_speed=0.4, obstacles=OBSTACLES
    )
    return robot, plan_excitation(robot, settings)


def run_urscript(text, origin):
    """Run the program as Python, which it nearly is. Return the poses, 8 ms apart, and the moves."""
    python = re.sub(r"(?m)^ *end$|\blocal ", "", text)
    python = re.sub(r"global (\w+) =", r"globals()['\1'] =", python)
    poses, moves = [np.array(origin)], []

    def movej(q, a=None, v=None, t=None):
        moves.append((q, v))
        share = np.arange(1, (steps := round((t or np.abs(q - poses[-1]).max() / v) / 0.008)) + 1) / steps
        poses.extend(poses[-1] + np.outer(share, q - poses[-1]))

    def servoj(q, a, v, t, lookahead_time, gain):
        assert (t, 0.03 <= lookahead_time <= 0.2, 100 <= gain <= 2000) == (0.008, True, True)
        poses.append(np.array(q))

    names = {
        "movej": movej,
        "servoj": servoj,
        "sleep": id,
        "stopj": id,
        "get_actual_joint_positions": origin.copy,
    }
    exec(python + "\nfeeler_excite()", names)
    assert len(re.findall(r"(?m):$", text)) == len(re.findall(r"(?m)^ *end$", text))
    return np.array(poses), moves


def test_the_program_starts_slowly_keeps_clear_and_to_the_cap_and_ends_where_it_began():
    (robot, motion), origin = in_a_cell(), np.add(UR_POSE, 0.04)
    poses, moves = run_urscript(urscript(motion), origin.tolist())
    assert (moves[0], moves[-1]) == ((list(UR_POSE), 0.1), (origin.tolist(), 0.1))
    assert moves[-2][0] == list(UR_POSE)
    played = poses[round(0.04 / 0.1 / 0.008) :][: 80 * 32 + 1 : 32]
    assert played == pytest.approx(motion.at_knots()[1], abs=2e-6)
    assert motion.at_knots()[1][::4] == pytest.approx(motion.q[::125])

    oracle, tool = (
        Oracle.of(robot),
        Shape(kind="capsule", length=TOOL[0], radius=TOOL[1], xyz=(0, 0, TOOL[0] / 2)),
    )
    flange = placement(robot.flange.xyz, robot.flange.rpy).homogeneous
    tips = np.array([oracle.pose(q, robot.links[-1].joint) @ flange @ [0, 0, TOOL[0], 1] for q in poses])
    assert 0.25 < np.linalg.norm(np.diff(tips, axis=0), axis=1).max() / 0.008 <= 0.4

    def placed(shape, frame):
        frame = frame @ placement(shape.xyz, shape.rpy).homogeneous
        return solid(shape), coal.Transform3s(frame[:3, :3], frame[:3, 3])

    parts = [(link.joint, np.eye(4), shape) for link in robot.links[1:] for shape in link.shapes]
    parts.append((robot.links[-1].joint, flange, tool))
    fixed = [placed(obstacle.shape, np.eye(4)) for obstacle in OBSTACLES]
    gaps = [
        distance(placed(shape, oracle.pose(q, joint) @ own), other)
        for q in poses[::15]
        for joint, own, shape in parts
        for other in fixed
    ]
    assert 0.05 <= min(gaps) < 0.15
    assert motion.obstacle_gap <= min(gaps) + 0.01


@pytest.mark.parametrize("name", BUILT_IN_ARMS)
def test_no_built_in_arm_leaves_its_base_unchecked(name):
    assert "the base" not in dict(Clearance(load_robot(name), -0.8, 0.05).coverage.unchecked)


def test_an_upper_arm_that_hangs_down_beside_its_pedestal_is_not_clear():
    clearance, hanging = Clearance(load_robot("ur10e"), -2.0, 0.05), np.array([0, np.pi / 2, -1.5, 0, 0, 0])
    assert clearance.slack(hanging) < 0 < clearance.slack(hanging * [1, -1, 1, 1, 1, 1])


def test_the_command_takes_a_cell_and_replaces_no_program_of_the_users(tmp_path, feeler_cli):
    (tmp_path / "path.csv").write_text("t,q1,q2,q3,q4,q5,q6\n0,0,-1,1,0,0,0\n1,0.1,-1,1,0,0,0\n")
    wall = {"name": "wall", "kind": "box", "size": [0.02, 4, 3], "xyz": [-0.45, 0, 0.5]}
    cell = {"robot": "ur5e", "trajectory": "path.csv", "safety": SAFETY, "obstacles": [wall]}
    (tmp_path / "cell.toml").write_text(tomli_w.dumps(cell))
    command = "excite", "--robot", "ur5e", "--seconds", 10, "--cell", tmp_path / "cell.toml", "--json"
    summary = json.loads(
        feeler_cli(*command, "--urscript", tmp_path / "a.script", "--ros", tmp_path / "a.json").stdout
    )
    assert (summary["obstacle_gap"] >= 0.05, summary["flange_speed"] <= 1, len(summary["files"])) == (
        True,
        True,
        3,
    )
    assert (
        "wall"
        in feeler_cli(
            *command, "--ros", tmp_path / "a.json", "--start", "3.1,0,0,0,0,0", "--floor", -1
        ).stderr
    )
    (tmp_path / "b.py").write_text("mine")
    assert "is not replaced" in feeler_cli(*command, "--ros", tmp_path / "b.json").stderr
    assert (
        "six turning joints"
        in feeler_cli("excite", "--robot", "panda", "--urscript", tmp_path / "c.script").stderr
    )
