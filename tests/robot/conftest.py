import pytest

from feeler.robot.file import load_robot


@pytest.fixture
def load(tmp_path):
    """Load a robot file's text, a URDF's text, or a robot file whose URDF is `arm.urdf`."""

    def write_and_load(toml=None, urdf=None):
        for name, text in (("robot.toml", toml), ("arm.urdf", urdf)):
            if text is not None:
                (tmp_path / name).write_text(text, encoding="utf-8")
        return load_robot(tmp_path / ("arm.urdf" if toml is None else "robot.toml"))

    return write_and_load
