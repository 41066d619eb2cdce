import pytest

from feeler import load_robot, read_log
from feeler.logs import text_rows


@pytest.fixture(scope="session")
def arm():
    return load_robot("ur5e").replace(drives={"effort": "torque"})


@pytest.fixture
def read_text(tmp_path, arm):
    """Read a table given as text, with a column map given as text."""

    def read(text, columns=None, robot=arm):
        (tmp_path / "log.csv").write_text(text, encoding="utf-8", newline="")
        if columns is not None:
            (tmp_path / "map.toml").write_text(columns, encoding="utf-8")
        return read_log(
            tmp_path / "log.csv", robot, columns=None if columns is None else tmp_path / "map.toml"
        )

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Blocks of a few lines, so that a small table has many borders."""
    monkeypatch.setattr(text_rows, "_BLOCK_BYTES", 1500)
