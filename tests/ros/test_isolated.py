"""Runs the ROS checks in a network namespace of their own, since DDS looks for peers by multicast."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

UNSHARE = ["unshare", "--net", *["--map-root-user"] * (os.name == "posix" and os.geteuid() != 0)]


@pytest.mark.skipif(find_spec("rclpy") is None, reason="rclpy is not installed")
def test_with_real_rclpy_processes():
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("no network namespace can be made here")
    checks = sorted(map(str, Path(__file__).parent.glob("check_*.py")))
    inside = [
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "sh",
        sys.executable,
        "-m",
        "pytest",
        "-q",
        *checks,
    ]
    settings = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "FEELER_ISOLATED": "1"}
    done = subprocess.run([*UNSHARE, *inside], env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout
