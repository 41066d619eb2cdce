"""TRC and C3D files, and OptiTrack's names, give the keypoints that were written."""

import sys

import ezc3d
import numpy as np
import pytest

from feeler.errors import CellError
from feeler.people.keypoints import match_names
from feeler.people.pose_tables import read_pose_table

RATE = 120
NAMES = {"LHip": "left_hip", "RHip": "right_hip", "LShoulder": "left_shoulder", "RShoulder": "right_shoulder"}
LABELS = [*NAMES, "Box 1", "LWRA"]
MAP = {"left_wrist": ["LWRA"]}
POINTS = np.random.default_rng(0).uniform(100, 2000, (30, len(LABELS), 3)).round(2)  # [mm]
POINTS[10:13, -1] = np.nan


def trc(separator="\t", end="\n", unit="mm", rate=RATE):
    rows = [
        ["PathFileType", "4", "(X/Y/Z)", "walk.trc"],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units", "OrigDataRate"],
        [f"{rate:.2f}", "120", "30", str(len(LABELS)), unit, "120"],
        ["Frame#", "Time", *(cell for label in LABELS for cell in (label, "", ""))],
        ["", "", *(f"{axis}{n + 1}" for n in range(len(LABELS)) for axis in "XYZ")],
        [],
        *(
            [
                str(n + 1),
                f"{n / RATE:.3f}",
                *("" if np.isnan(value) else str(value) for value in frame.ravel()),
                "",
            ]
            for n, frame in enumerate(POINTS)
        ),
    ]
    return "".join(separator.join(row) + end for row in rows).encode()


def c3d(path):
    content = ezc3d.c3d()
    settings = content["parameters"]["POINT"]
    settings["RATE"]["value"], settings["UNITS"]["value"] = [RATE], ["mm"]
    settings["LABELS"]["value"] = [f"Subject:{label}" for label in LABELS]
    content["data"]["points"] = np.vstack([POINTS.T, np.ones((1, len(LABELS), 30))])
    content.write(str(path))
    return path


def assert_is_motion(recording):
    assert recording.t == pytest.approx(np.arange(30) / RATE)
    for label, keypoint in (NAMES | {"LWRA": "left_wrist"}).items():
        expected = POINTS[:, LABELS.index(label)] / 1e3
        assert recording.points[keypoint] * recording.unit == pytest.approx(expected, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize("content", [trc(), trc(end="\r\n"), trc(","), trc(";").replace(b".", b",")])
def test_trc(tmp_path, content):
    (tmp_path / "walk").write_bytes(content)
    assert_is_motion(read_pose_table(tmp_path / "walk", MAP))


def test_a_trcs_times_count_where_its_rate_disagrees(tmp_path):
    (tmp_path / "walk.trc").write_bytes(trc(rate=30))
    assert read_pose_table(tmp_path / "walk.trc").t[-1] == pytest.approx(29 / RATE, abs=1e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (trc(unit="in"), r"unit in .*\[in\]"),
        (trc().replace(b"\tLWRA", b"\t"), "many names of markers"),
        (trc()[:60], "first five rows"),
    ],
)
def test_a_faulty_trc(tmp_path, content, message):
    (tmp_path / "walk.trc").write_bytes(content)
    with pytest.raises(CellError, match=message):
        read_pose_table(tmp_path / "walk.trc")


def test_c3d(tmp_path, monkeypatch):
    path = c3d(tmp_path / "walk.c3d")
    assert_is_motion(read_pose_table(path, MAP))
    path.write_bytes(path.read_bytes()[:-1500])
    with pytest.raises(CellError, match="cut short"):
        read_pose_table(path)
    monkeypatch.setitem(sys.modules, "ezc3d", None)
    with pytest.raises(CellError, match=r"\.\[c3d\]"):
        read_pose_table(path)


@pytest.mark.parametrize("prefix", ["", "Skeleton 001:", "Anna_"])
def test_optitracks_bones(prefix):
    limbs = {"Shoulder": None, "UArm": "shoulder", "FArm": "elbow", "Hand": "wrist"}
    limbs |= {"Thigh": "hip", "Shin": "knee", "Foot": "ankle", "Toe": "toe"}
    bones = {"Hip": "pelvis", "Ab": None, "Chest": "spine", "Neck": "neck", "Head": "head"}
    for side in ("left", "right"):
        bones |= {side[0].upper() + bone: joint and f"{side}_{joint}" for bone, joint in limbs.items()}
    expected = {keypoint: [place] for place, keypoint in enumerate(bones.values()) if keypoint}
    assert match_names([prefix + bone for bone in bones], None, "take") == expected
