"""Make the files beside this one with ROS 1's own tools. Needs no ROS master.

apt install python3-rosbag python3-rostopic python3-sensor-msgs python3-geometry-msgs
/usr/bin/python3 tests/logs/ros1/make.py
"""

import subprocess
from pathlib import Path

import rosbag
from genpy import Time
from geometry_msgs.msg import WrenchStamped
from sensor_msgs.msg import JointState

HERE = Path(__file__).parent
JOINTS = ["shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3"]
START = 1_700_000_000_123_456_789


def at(nanoseconds):
    return Time(*divmod(START + nanoseconds, 10**9))


def messages():
    """At 8k ms, joint j (from 1) has position j + k/64, velocity -j/8 and effort 10j - k."""
    for k in range(12):
        gripper = JointState(name=["finger_joint"], position=[0.04])
        gripper.header.stamp = at(k * 8_000_000)
        arm, slow = JointState(), JointState()
        for j, name in sorted(enumerate(JOINTS, 1), key=lambda pair: pair[1]):
            for state in (arm, slow):
                state.header.stamp, state.header.seq = at(k * 8_000_000), k
                state.name.append(f"{name}_joint")
                state.position.append(j + k / 64)
                state.effort.append(10.0 * j - k)
            arm.velocity.append(-j / 8)
        if k % 4 == 0:
            yield "/joint_states", gripper, k * 8_000_000 + 200_000
        yield "/joint_states", arm, k * 8_000_000 + 300_000
        yield "/no_velocity", slow, k * 8_000_000 + 400_000
        for half in (2 * k, 2 * k + 1):
            base = WrenchStamped()
            base.header.stamp, base.header.frame_id = at(half * 4_000_000 - 1_000_000), "base_link"
            base.wrench.force.z, base.wrench.torque.x = -200.0 - half, 0.5
            yield "/base", base, half * 4_000_000 + 500_000


for compression in ("bz2", "lz4"):
    with rosbag.Bag(str(HERE / f"{compression}.bag"), "w", compression) as bag:
        for topic, message, nanoseconds in messages():
            bag.write(topic, message, at(nanoseconds))
for topic in ("joint_states", "no_velocity", "base"):
    with (HERE / f"{topic}.csv").open("w") as file:
        subprocess.run(
            ["rostopic", "echo", "-b", HERE / "bz2.bag", "-p", f"/{topic}"], stdout=file, check=True
        )
