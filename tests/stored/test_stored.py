"""Files in each released format, which are never written anew. The recording is simulated."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

import feeler

HERE = Path(__file__).parent


def leaves(content, place=()):
    if isinstance(content, dict | list):
        for key, part in content.items() if isinstance(content, dict) else enumerate(content):
            yield from leaves(part, (*place, key))
    else:
        yield place, content


@pytest.mark.parametrize("name", ["robot_1.toml", "robot_2.toml"])
def test_a_calibrated_robot_loses_no_value(tmp_path, name):
    feeler.save_robot(feeler.load_robot(HERE / name), tmp_path / "again.toml")
    stored, again = (
        dict(leaves(tomllib.loads(path.read_text()))) for path in (HERE / name, tmp_path / "again.toml")
    )
    del stored["format",]
    assert again.items() >= stored.items()


def test_a_calibrated_robot_still_feels_the_touches_of_its_recording():
    robot = feeler.load_robot(HERE / "robot_1.toml")
    push, hit = feeler.detect(feeler.read_log(HERE / "recording_1.csv", robot), robot).events
    assert (push.kind, push.joint, hit.kind, hit.joint) == ("contact", 3, "collision", 4)
    # What the simulator applied.
    assert (push.start, hit.start) == pytest.approx((1.051, 5.622), abs=0.05)
    assert push.point_in_link == pytest.approx((-0.140, 0.018, -0.043), abs=0.003)
    assert push.force_in_link == pytest.approx((31.1, -6.1, 25.6), abs=1)


def test_a_column_map_keeps_its_meaning():
    robot = feeler.load_robot(HERE / "robot_1.toml")
    plain, mapped = (
        feeler.read_log(HERE / "recording_1.csv", robot, columns=own) for own in (None, HERE / "map_1.toml")
    )
    q = np.radians(plain.q[:, [1, 0, 2, 3, 4, 5]] + [0, 0, 0, 0, 0, 90])
    q[:, 2] += q[:, 1]
    assert mapped.q == pytest.approx(q)
    assert mapped.effort == pytest.approx(plain.effort * [2, -2, 2, 2, 2, 2])
    assert mapped.dq is None


def test_a_cell_keeps_its_settings_and_people():
    cell = feeler.load_cell(HERE / "cell_1.toml")
    stored = dict(leaves(tomllib.loads((HERE / "cell_1.toml").read_text())["safety"]))
    assert dict(leaves(cell.safety.model_dump(mode="json"))).items() >= stored.items()
    assert ([person.name for person in cell.people], cell.time_limit) == (["fitter"], 90)
