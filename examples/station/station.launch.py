"""Starts a station as a ROS 2 node: `ros2 launch station.launch.py station:=ros.toml`.

feeler is no ROS package, so its command must be on the PATH.
"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import FindExecutable, LaunchConfiguration
from launch_ros.actions import Node


def generate_launch_description() -> LaunchDescription:
    """Return the node, with its arguments."""
    node = Node(
        executable=FindExecutable(name="feeler"),
        name="feeler",
        arguments=["run", LaunchConfiguration("station")],
        parameters=[{"use_sim_time": LaunchConfiguration("use_sim_time")}],
        remappings=[("joint_states", LaunchConfiguration("joint_states"))],
        output="screen",
    )
    return LaunchDescription(
        [
            DeclareLaunchArgument("station", description="The station file."),
            DeclareLaunchArgument("joint_states", default_value="/joint_states"),
            DeclareLaunchArgument("use_sim_time", default_value="false"),
            node,
        ]
    )
