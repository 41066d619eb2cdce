"""Tables as people save them give the clean result, or a message that names the cause."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from feeler import read_log
from feeler.errors import LogError
from feeler.logs import text_rows
from tests.logs.formats import EPOCH, as_text, assert_same, kinds, plain_rows, wavy_log

LOG = wavy_log()
HEADER, *ROWS = TABLE = plain_rows(LOG)
CLEAN = as_text(TABLE)
GERMAN = as_text(TABLE, ";").replace(".", ",")


def with_cell(row, column, text, table=TABLE):
    """Rows are counted as the lines of the file, from 1."""
    changed = [list(cells) for cells in table]
    changed[row - 1][HEADER.index(column)] = text
    return changed


SAME = {
    "crlf": as_text(TABLE, end="\r\n"),
    "cr": as_text(TABLE, end="\r"),
    "bom": "\ufeff" + CLEAN,
    "no final line break": CLEAN[:-1],
    "semicolons": as_text(TABLE, ";"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "quoted decimal commas": as_text([[f'"{cell}"'.replace(".", ",") for cell in row] for row in TABLE]),
    "tabs": as_text(TABLE, "\t"),
    "spaces": as_text(TABLE, " "),
    "a space at the end": as_text(TABLE, " ", " \n"),
    "aligned": as_text([[cell.rjust(12) for cell in row] for row in TABLE], ""),
    "padded": as_text(TABLE, " , "),
    "a separator at the end": as_text(TABLE, end=",\n"),
    "blank rows": as_text([HEADER, [], *ROWS[:9], [""] * 19, ["  "], *ROWS[9:], [""] * 19, []]),
    "a row of separators": as_text([*TABLE[:30], [""] * 19, *TABLE[30:]]),
    "comments": "# " + as_text([*TABLE[:30], ["# paused"], *TABLE[30:]]),
    "capitals": CLEAN.upper(),
    "columns reversed": as_text([row[::-1] for row in TABLE]),
    "an index": as_text([[str(n or ""), *row] for n, row in enumerate(TABLE)]),
    "notes": as_text([[*row, '"a, ""b"" 1.5"' if n % 9 == 0 else ""] for n, row in enumerate(TABLE)]),
    "exponents": as_text([HEADER, *([f"{float(cell):.9E}" for cell in row] for row in ROWS)]),
    "typographic minus": CLEAN.replace("-", "−"),
}
NOTED = {
    "title": ("Run 7, 12 May\n\nsep=,\n" + CLEAN, "rows 1, 3: passed over as a title"),
    "joined files": (
        as_text([*TABLE[:31], ["\ufefft", *HEADER[1:]], *TABLE[31:]]),
        "row 32: .* repeat of the header",
    ),
    "footer": (CLEAN + "end of log\n", "row 62: too few"),
    "totals": (as_text([*TABLE, ["Total", *ROWS[0][1:]]]), "row 62: .*'Total'"),
}
REFUSED = {
    "units row": (as_text([HEADER, ["s"] + ["deg"] * 18, *ROWS]), "row 2 holds text .*deg"),
    "decimal commas between commas": (CLEAN.replace(".", ","), "decimal commas need semicolons"),
    "thousands commas": (as_text(with_cell(50, "tau1", '"1,234.5"')), "'1,234.5' in row 50"),
    "thousands comma alone": (as_text(with_cell(50, "tau1", "1,234"), ";"), "'1,234' in row 50"),
    "thousands point": (GERMAN.replace(ROWS[48][13].replace(".", ","), "1.234"), "'1.234' in row 50"),
    "another header": (as_text([*TABLE[:31], *(row[::-1] for row in TABLE)]), "row 32 is a second header"),
    "a better header": (
        as_text([*([r[0], *r[1:7], *r[13:]] for r in TABLE[:31]), *TABLE]),
        "row 32 is a second header",
    ),
    "clock times": (
        as_text([HEADER, *(["12:00:0" + row[0], *row[1:]] for row in ROWS)]),
        "column 1 holds no numbers",
    ),
    "epoch ms": (
        as_text([HEADER, *([str(EPOCH * 1000 + n), *r[1:]] for n, r in enumerate(ROWS))]),
        "ms, µs or ns",
    ),
    "rounded epoch": (as_text([HEADER, *(["1.7E+09", *row[1:]] for row in ROWS)]), "the same time"),
    "newest first": (as_text([HEADER, *ROWS[::-1]]), "time runs backwards"),
    "no header": (as_text(ROWS), "no header in a known layout.*--columns"),
    "no rows": (as_text([HEADER]), "no samples"),
    "no time": (as_text([row[1:] for row in TABLE]), "no column t;"),
    "a joint short": (as_text([row[:-1] for row in TABLE]), "no column tau6"),
    "a joint more": (as_text(plain_rows(wavy_log(joints=7))), "7 joints .* ur5e has 6"),
    "no effort": (as_text([row[:13] for row in TABLE]), r"no columns tau1\.\.tau6"),
    "two efforts": (CLEAN.replace("dq", "i"), "both tau1"),
    "a name twice": (as_text([[*row, row[1]] for row in TABLE]), "columns 2 and 20 are both named q1"),
    "an empty column": (as_text([HEADER, *([*row[:-1], ""] for row in ROWS)]), "no row has a value for tau6"),
}


@pytest.fixture(params=["one block", "many blocks"])
def blocks(request):
    if request.param == "many blocks":
        request.getfixturevalue("small_blocks")


@pytest.mark.parametrize("name", SAME)
def test_the_clean_result(read_text, blocks, name):
    log = read_text(SAME[name])
    assert_same(log, LOG)
    assert not log.findings


@pytest.mark.parametrize("name", NOTED)
def test_the_clean_result_with_a_finding(read_text, blocks, name):
    text, message = NOTED[name]
    log = read_text(text)
    assert_same(log, LOG)
    assert re.search(message, log.findings[0].message)


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_cause(read_text, blocks, name):
    text, message = REFUSED[name]
    with pytest.raises(LogError, match=f"log.csv: .*{message}"):
        read_text(text)


@pytest.mark.parametrize(
    "cell", ["", "nan", "-inf", "#N/A", "(1.5)", "1.5-", "1 234", "1.5x", "1e200", "1_0"]
)
def test_a_damaged_value_is_missing_and_reported_by_row(read_text, blocks, cell):
    log = read_text(as_text(with_cell(40, "q3", cell)))
    q = LOG.q.copy()
    q[38, 2] = np.nan
    assert_same(log, replace(LOG, q=q))
    (finding,) = log.findings
    assert "row 40: empty, infinite or not a number in q3" in finding.message
    assert cell in ("", "nan", "-inf", "1e200") or f"'{cell}'" in finding.message


@pytest.mark.parametrize("separator", [",", " "])
def test_a_lost_cell_shifts_no_value(read_text, separator):
    rows = [list(row) for row in TABLE]
    rows[20][3:4], rows[30][3:4] = [], ["0.5", "0.5"]
    if separator == " ":
        # Each of these has as many spaces as a whole row.
        rows[40][0], rows[41][5], rows[42][-1] = "", "", ""
    log = read_text(as_text(rows, separator))
    lost = [19, 29] + [39, 40, 41] * (separator == " ")
    assert np.flatnonzero(np.isnan(log.q).all(axis=1)).tolist() == lost
    sound = ~np.isnan(log.t)
    assert_same(log[sound], LOG[sound])
    (finding,) = log.findings
    assert "rows 21, 31" in finding.message


@pytest.mark.parametrize("separator", [",", " "])
def test_a_file_cut_anywhere_in_its_last_row_gives_no_wrong_value(read_text, separator):
    text = as_text(TABLE[:6], separator)
    for cut in (*range(2, 24), 100, 175):
        log = read_text(text[:-cut])
        assert_same(log, LOG[:4])
        assert "row 6: left out" in log.findings[0].message


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_line_end_on_the_border_of_a_block_counts_once(read_text, monkeypatch, end):
    text = as_text(with_cell(8, "q1", "x", TABLE[:9]), end=end)
    for size in range(-5, 0):
        monkeypatch.setattr(text_rows, "_BLOCK_BYTES", text.index(end, 600) + size)
        log = read_text(text)
        assert_same(log[:6], LOG[:6])
        assert (len(log), log.findings[0].message.split(": ")[1]) == (8, "row 8")


def test_a_byte_that_is_not_utf8_spoils_only_its_cell(arm, tmp_path):
    (tmp_path / "log.csv").write_bytes(as_text(with_cell(60, "q1", "1°")).encode("latin-1"))
    assert np.argwhere(np.isnan(read_log(tmp_path / "log.csv", arm).q)).tolist() == [[58, 0]]


def test_a_cut_whole_number_is_not_taken_for_a_smaller_one(read_text):
    log = read_text(as_text([HEADER, *([*row[:-1], "98"] for row in ROWS)]) + ",".join([*ROWS[0][:-1], "10"]))
    assert (len(log), kinds(log)) == (60, ["cut_row"])


@pytest.mark.parametrize("mark", ",.")
def test_whole_numbers_with_thousands_separators_are_not_taken_for_fractions(read_text, blocks, mark):
    rows = [[str(n), *["250"] * 17, f"{15 * n + 200:,}".replace(",", mark)] for n in range(60)]
    with pytest.raises(LogError, match=f"'1{mark}010' in row 56 may have a decimal mark or a thousands"):
        read_text(as_text([HEADER, *rows], ";"))


@pytest.mark.parametrize(("scale", "step"), [(1e3, "10"), (1e9, r"1e\+07")])
def test_time_in_another_unit_is_named(read_text, scale, step):
    log = read_text(as_text(plain_rows(replace(LOG, t=LOG.t * scale))))
    assert re.search(f"{step} s apart, so the time is probably in another unit", log.findings[0].message)


def test_time_with_too_few_digits_is_named(read_text):
    assert kinds(read_text(as_text(plain_rows(replace(LOG, t=LOG.t.round(1)))))) == ["coarse_time"]


def test_repeated_rows_are_kept_without_a_word(read_text):
    log = read_text(as_text([HEADER, *(row for row in ROWS for _ in range(3))]))
    assert (len(log), log.findings) == (180, ())


def test_empty_velocity_columns_count_as_absent(read_text):
    log = read_text(as_text([HEADER, *([*row[:7], *[""] * 6, *row[13:]] for row in ROWS)]))
    assert_same(log, replace(LOG, dq=None))


@pytest.mark.parametrize(
    ("marks", "damaged"), [(["0", "1", ""], 0), (["FALSE", "True", "no"], 0), (["0", "hit", "0"], 1)]
)
def test_contact_marks(read_text, marks, damaged):
    log = read_text(
        as_text([[*row, mark] for row, mark in zip(TABLE, ["Contact", *marks * 20], strict=True)])
    )
    assert log.contact.tolist() == [False, True, False] * 20
    assert len(log.findings) == damaged


def test_a_flag_at_the_very_end_is_whole(read_text):
    log = read_text(as_text([[*HEADER, "contact"], [*ROWS[0], "0"], [*ROWS[1], "1"]])[:-1])
    assert (log.contact.tolist(), log.findings) == ([False, True], ())


def as_parquet(folder, **changes):
    frame = pl.read_csv(CLEAN.encode()).with_columns(**changes)
    frame.write_parquet(folder / "log[1].parquet")
    return folder / "log[1].parquet"


def test_parquet_time_may_be_a_date(arm, tmp_path):
    stamps = ((pl.col("t") * 1e9).round().cast(pl.Int64) + EPOCH * 10**9).cast(pl.Datetime("ns"))
    assert_same(read_log(as_parquet(tmp_path, t=stamps), arm), replace(LOG, t=LOG.t + EPOCH), tolerance=1e-6)


def test_parquet_time_in_single_precision_is_named(arm, tmp_path):
    assert not read_log(as_parquet(tmp_path, t=pl.col("t").cast(pl.Float32)), arm).findings
    log = read_log(as_parquet(tmp_path, t=(pl.col("t") + 20_000).cast(pl.Float32)), arm)
    assert "stored in 32 bits" in log.findings[0].message


def test_parquet_nulls_and_lists(arm, tmp_path):
    log = read_log(as_parquet(tmp_path, q2=pl.when(pl.col("t") != 0.05).then("q2")), arm)
    assert np.argwhere(np.isnan(log.q)).tolist() == [[5, 1]]
    assert "row 6:" in log.findings[0].message
    with pytest.raises(LogError, match="column 2 holds List"):
        read_log(as_parquet(tmp_path, q1=pl.concat_list("q1", "q2")), arm)
