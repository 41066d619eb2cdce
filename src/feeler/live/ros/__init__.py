"""ROS 2, through the user's own `rclpy`, which is loaded only when a source or an output needs it."""
