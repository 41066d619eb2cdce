"""The player of an excitation motion, as a process of its own."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from scipy.interpolate import BPoly

from feeler.calibration.programs import joint_trajectory, ros_player
from feeler.live.ros.node import seconds
from tests.calibration.test_excitation import UR_POSE
from tests.calibration.test_programs import in_a_cell
from tests.live.peers import PATIENCE, wait_until
from tests.ros.peer import JointState, peer
from tests.station.cell import repeating

# isort: split
from trajectory_msgs.msg import JointTrajectory


def test_it_starts_slowly_plays_the_motion_comes_back_and_stops_at_ctrl_c(tmp_path):
    (robot, motion), here = in_a_cell(), np.add(UR_POSE, [0.3, 0, 0, -0.1, 0, 0])
    (tmp_path / "motion.json").write_text(joint_trajectory(robot, motion))
    (tmp_path / "motion.py").write_text(ros_player())
    state = JointState(name=robot.joint_names[::-1], position=here[::-1].tolist())
    with peer() as ros, subprocess.Popen([sys.executable, tmp_path / "motion.py", "/jtc", "0.5"]) as player:
        sent, joints = (
            ros.heard(JointTrajectory, "/jtc"),
            ros.node.create_publisher(JointState, "/joint_states", 1),
        )
        with repeating(lambda _: joints.publish(state), 0.02):
            try:
                wait_until(lambda: sent)
            finally:
                player.send_signal(signal.SIGTERM)
            assert player.wait(PATIENCE) == 1
        wait_until(lambda: len(sent) == 2)
    assert [point.positions.tolist() for point in (sent[0].points[-1], *sent[1].points)] == [
        here.tolist()
    ] * 2
    # As the controller joins the points: by quintics, from where the arm rests.
    t = [0, *(seconds(point.time_from_start) for point in sent[0].points)]
    values = [
        [here, 0 * here, 0 * here],
        *([one.positions, one.velocities, one.accelerations] for one in sent[0].points),
    ]
    path = BPoly.from_derivatives(t, np.array(values))
    assert path(t[1] + 2 * motion.t) == pytest.approx(motion.q, abs=1e-6)
    assert np.abs(path(np.r_[np.linspace(0, t[1]), np.linspace(*t[-2:])], 1)).max() <= 0.1
