import os
import subprocess
import sys
from pathlib import Path

import pytest

from feeler.cli.output import print_table


def test_cells_of_several_lines_or_wide_letters_stay_in_their_columns(capsys):
    print_table(("arm", "reason", "n"), [("腕腕", "one\n[b]two[/b]", "1"), ("a", "", "22")])
    assert capsys.readouterr().out.splitlines() == [
        "arm    reason       n",
        "----------------------",
        "腕腕   one          1",
        "       [b]two[/b]",
        "a                   22",
    ]


def run(stdout, *arguments, **environment):
    command = [sys.executable, "-m", "feeler", *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=os.environ | environment)


@pytest.mark.parametrize("command", ["atlas", "tree"])
def test_a_stream_in_cp1252_gets_look_alikes(command):
    outcome = run(subprocess.PIPE, "fitness", command, PYTHONIOENCODING="cp1252")
    assert (outcome.returncode, outcome.stderr) == (0, b"")
    assert len(outcome.stdout.decode("cp1252")) > 500 and b"\\u" not in outcome.stdout


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
def test_stdout_on_a_full_disk_is_one_line_of_error():
    with Path("/dev/full").open("w") as full:
        outcome = run(full, "fitness", "tree")
    assert outcome.returncode == 2
    assert outcome.stderr.decode().startswith("error: the output cannot be written")
    assert len(outcome.stderr.splitlines()) == 1
