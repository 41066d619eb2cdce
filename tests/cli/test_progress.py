import logging
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import feeler
from feeler.cli.output import print_line
from feeler.cli.progress import QUIET_SECONDS, showing_progress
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


def test_a_file_of_messages_gets_no_line_twice_running(monkeypatch, capsys):
    monkeypatch.setitem(QUIET_SECONDS, False, 0.0)
    with showing_progress():
        for text in ("compiling", "compiling", "reading"):
            logging.getLogger("feeler.anything").info(text)
    assert capsys.readouterr().err == "compiling\nreading\n"


def test_a_line_of_progress_is_erased_before_a_result(monkeypatch, capsys):
    monkeypatch.setitem(QUIET_SECONDS, True, 0.0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with showing_progress():
        logging.getLogger("feeler").info("reading")
        print_line("done")
        assert capsys.readouterr() == ("done\n", "\r\x1b[Kreading\r\x1b[K")


@pytest.mark.parametrize(
    "command", [("convert", "--robot", "ur5e", "-o"), ("detect", "--robot", "arm.toml", "--residuals")]
)
@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_ctrl_c_leaves_the_earlier_output_and_nothing_else(feeler_cli, monkeypatch, log, command, name):
    monkeypatch.chdir(log.parent)
    feeler.save_robot(runs.calibration().robot, "arm.toml")
    Path(name).write_text("earlier")
    before = set(Path().iterdir())

    def interrupt(record):
        if any(path.stat().st_size for path in set(Path().iterdir()) - before):
            signal.raise_signal(signal.SIGINT)

    feeler.write_log((replace(runs.touched().log, t=runs.touched().log.t + 26 * n) for n in range(40)), log)
    monkeypatch.setattr("feeler.cli.progress._Line.emit", lambda _, record: interrupt(record))
    outcome = feeler_cli(*command, name, log)
    assert outcome.status == 130
    assert set(Path().iterdir()) == before and Path(name).read_text() == "earlier"
