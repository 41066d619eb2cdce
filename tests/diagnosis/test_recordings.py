"""Real arms, and one from another simulator, with their makers' uncalibrated descriptions."""

import pytest

import feeler
from tests.diagnosis.mistakes import kinds, misnamed

ROBOTS = {"doosan": "robot.toml", "ur10e": "robot.toml", "simulated_arm": "arm.toml", "franka": None}


def robot_of(folder):
    return feeler.load_robot(folder / ROBOTS[folder.name] if ROBOTS[folder.name] else "panda")


@pytest.mark.parametrize("name", ROBOTS)
def test_recordings_get_only_true_warnings(recordings, name):
    folder = recordings / name
    robot, paths = robot_of(folder), [*folder.glob("*.csv"), *folder.glob("*.parquet")]
    assert paths
    for path in paths:
        true = ["gaps"] if name == "doosan" else ["payload"] if path.stem == "excite_b_loaded" else []
        assert kinds(feeler.read_chunks(path, robot), robot) == true, path.name


@pytest.mark.parametrize("name", ["doosan/train.parquet", "ur10e/excite_a.csv"])
def test_each_mistake_is_named_in_a_real_log(recordings, name):
    robot = robot_of((recordings / name).parent)
    assert misnamed(feeler.read_log(recordings / name, robot), robot, ignore=["gaps"]) == {}
