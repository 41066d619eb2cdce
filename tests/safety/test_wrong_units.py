"""Inputs in a wrong unit or frame, which would read as "far away, full speed"."""

from pathlib import Path

import numpy as np
import pytest

import feeler
from feeler.errors import CellError, SettingError
from feeler.people.tasks import Task, perform
from feeler.safety.placing import check_place
from tests.safety.scenes import SAFETY, SLIDE, person, standing

ARM = feeler.load_robot("ur10e")
WALK, REACH = {"walk_to": (3, 0), "speed": 0.9}, {"reach_to": (0.6, 0, 1.3), "duration": 1}


def recorded(tmp_path, task, centred, noise=0.0):
    made = perform([Task(**task)], np.zeros(3), 0, 1.75, np.eye(3), 1 / 30, "")
    names = [name for name in made.points if name != "pelvis"]
    points = np.hstack([made.points[name] - centred * made.points["pelvis"] for name in names])
    points += np.random.default_rng(0).normal(0, noise, points.shape)
    header = ",".join(["t", *(f"{name}_{axis}" for name in names for axis in "xyz")])
    np.savetxt(tmp_path / "pose.csv", np.c_[made.t, points], delimiter=",", header=header, comments="")
    return person(motion=str(tmp_path / "pose.csv"))


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_hip_centred_walk_is_refused_and_the_true_one_is_not(tmp_path, noise):
    with pytest.raises(CellError, match="the legs walk, but the pelvis stays"):
        recorded(tmp_path, WALK, True, noise)
    assert not recorded(tmp_path, WALK, False, noise).findings


def test_a_pelvis_that_never_moves_is_warned_of(tmp_path):
    assert [own.kind for own in recorded(tmp_path, REACH, True).findings] == ["hip_centred"]
    assert not recorded(tmp_path, REACH, False, noise=0.003).findings


def test_a_place_in_centimetres_is_refused_or_warned_of():
    def kinds(position, floor=None):
        return [own.kind for own in check_place(standing(position), ARM, floor, Path("cell.toml")).findings]

    with pytest.raises(CellError, match="90 m under"):
        kinds((95, 0, -90))
    assert kinds((95, 0, 0)) == ["far_away"]
    assert (kinds((0.95, 0, -0.9), floor=-0.9), kinds((0.95, 0, 0), floor=-0.9)) == ([], ["off_the_floor"])


@pytest.mark.parametrize(
    ("scale", "turn", "named"), [(1000, 1, "metres"), (100, 1, "metres"), (1, 0, "unit axes")]
)
def test_segments_in_another_unit_are_refused(scale, turn, named):
    pose = standing((1, 0, -0.9)).pose(0)
    with pytest.raises(SettingError, match=named):
        feeler.Pose.from_segments(
            pose.body, scale * pose.segments["position"], turn * pose.segments["rotation"]
        )


def test_joints_in_degrees_or_millimetres_are_refused():
    governor, pose = feeler.SpeedGovernor(ARM, SAFETY, "ssm"), standing((1, 0, -0.9)).pose(0)
    q = np.array([0, -1.2, 1.5, 0, 0, 0])
    for call in (governor.step, governor.assess, lambda q, _, pose: governor.permitted_speeds([q], pose)):
        with pytest.raises(SettingError, match="Give radians"):
            call(np.degrees(q), q, pose)
    with pytest.raises(SettingError, match="millimetres"):
        feeler.SpeedGovernor(SLIDE, SAFETY, "ssm").step([400], [1], pose)
    # A real elbow may go further than its description says.
    assert 0 <= governor.step([0, -1.2, 4.5, 0, 0, 0], q, pose) <= 1
