import sys

import pytest

import feeler
from feeler.cli.progress import QUIET_SECONDS
from tests import runs


@pytest.fixture
def log(tmp_path):
    feeler.write_log(runs.touched().log, tmp_path / "run.csv")
    return tmp_path / "run.csv"


@pytest.mark.parametrize(("is_terminal", "ending"), [(False, "5,200 rows\n"), (True, "5,200 rows\r\x1b[K")])
def test_long_work_tells_how_far_it_is(feeler_cli, monkeypatch, log, is_terminal, ending):
    monkeypatch.setitem(QUIET_SECONDS, is_terminal, 0.0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    outcome = feeler_cli("convert", log, "--robot", "ur5e", "-o", log.with_suffix(".parquet"))
    assert outcome.stderr.endswith(ending) and "rows" not in outcome.stdout
