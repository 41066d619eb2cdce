import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import feeler.stages.pipeline
from feeler.compiled.jit import Deferred, kernel
from feeler.compiled.records import Rows, Struct

KERNEL = """
from feeler.compiled.jit import kernel
from feeler.middle import (
    walked,
)

@kernel
def travel(seconds):
    return walked(seconds)
"""
MIDDLE = """
from feeler.compiled.jit import inlined
from feeler.people import speeds

@inlined
def walked(seconds):
    return speeds.WALKING * seconds
"""
USE = "from feeler.top import travel; print(travel(10.0), len(travel.stats.cache_hits))"


class Tally(Struct):
    count: int


@Deferred
def count_rows(tally: Tally, rows: Rows[Tally]) -> None:
    tally.count += len(rows)


@kernel
def count_if(rows, is_wanted):
    if is_wanted:
        count_rows(rows[0], rows)


def test_a_deferred_part_is_needed_only_where_it_is_reached():
    rows, thresholds = Tally.rows(3), gc.get_threshold()
    count_if(rows, False)
    with pytest.raises(RuntimeError, match="count_rows is not loaded"):
        count_if(rows, True)
    count_rows.load()
    count_if(rows, True)
    assert rows["count"].tolist() == [3, 0, 0]
    assert gc.get_threshold() == thresholds


def test_a_deferred_part_refuses_other_types_than_it_declares():
    with pytest.raises(numba.TypingError):
        numba.njit(lambda rows: count_rows(rows, rows))(Tally.rows(3))


def test_a_kernel_is_cached_until_a_constant_two_imports_away_changes(tmp_path):
    package = tmp_path / "feeler"
    shutil.copytree(Path(feeler.__file__).parent / "compiled", package / "compiled")
    (package / "people").mkdir()
    for name, text in (("__init__", ""), ("top", KERNEL), ("middle", MIDDLE)):
        (package / f"{name}.py").write_text(text)

    def run(speed):
        (package / "people" / "speeds.py").write_text(f"WALKING = {speed}")
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, env=environment, capture_output=True)
        return done.stdout.decode().split() or done.stderr.decode()

    assert [run(1.6), run(1.6), run(2.0)] == [["16.0", "0"], ["16.0", "1"], ["20.0", "0"]]


def test_numba_still_compiles_a_users_function_that_has_no_module():
    names = {}
    exec("def double(x): return 2 * x", names)
    assert names["double"].__module__ is None
    assert numba.njit(names["double"])(21) == 42
