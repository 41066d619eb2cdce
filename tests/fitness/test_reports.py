import json
from pathlib import Path

import pytest

PLANT = Path(__file__).parents[2] / "examples" / "fitness" / "plant.toml"


@pytest.mark.parametrize(
    ("command", "plots", "words"),
    [
        (["atlas"], 13, "0.566"),
        (["classify", "UR5e"], 3, "The fewest tests that can settle it"),
        (["tree"], 1, "serial"),
        (["match", "wiring", "--limit", "force=1"], 0, "control accuracy (A_cF)\nat most 1 N"),
    ],
    ids=["atlas", "classify", "tree", "match"],
)
def test_a_report_draws_and_keeps_a_users_text_as_text(
    browser, feeler_cli, arm_file, awkward, tmp_path, command, plots, words
):
    text = json.dumps(awkward)
    path = arm_file("A_F = 2\nCS = { at_least = 40 }", f"name = {text}\ntitle = {text}\nnotes = [{text}]")
    assert feeler_cli("fitness", *command, path, "--report", tmp_path / "a.html").status == 0
    assert len(browser.open(tmp_path / "a.html", width=420)) == plots
    page = browser.run("document.querySelector('main').innerText")
    assert all(part in page for part in (awkward, words, "Kirschner"))
    assert browser.run("document.getElementById('injected')") is None
    drawn = browser.run("[...document.querySelectorAll('.plot text')].map((text) => text.textContent).join()")
    assert (awkward in drawn) == bool(plots)
    browser.check_edges()


def texts(browser, selector):
    return browser.run(f"[...document.querySelectorAll('{selector}')].map((cell) => cell.innerText)")


def test_each_column_of_a_match_says_what_it_holds(browser, fitness, tmp_path):
    fitness("match", "wiring", "--limit", "force_estimation=1", "--report", tmp_path / "a.html")
    browser.open(tmp_path / "a.html")
    headings = texts(browser, "#checks thead tr:last-child th")[2:]
    assert (len(set(headings)), headings[1]) == (5, "drift after a minute (SD_1)\nat most 1 N")
    assert texts(browser, "#checks th.span") == ["force estimation error tolerance"]
    assert texts(browser, "#checks tbody tr:first-child td")[:3] == [
        "FE\nFranka Emika robot",
        "pass",
        "✓\xa00.81 N",
    ]
    assert texts(browser, "#glossary td:first-child") == ["A_F", "SD_1", "SD_2", "SD_3", "SD_4"]


def test_the_atlas_counts_its_rows_and_explains_its_words(browser, fitness, awkward, tmp_path):
    own = tmp_path / "own.toml"
    own.write_text(
        f"[processes.a]\nname = {json.dumps(awkward)}\noperations = ['go to pose']\nlimits.RP = 1", "utf-8"
    )
    fitness("atlas", PLANT, own, "--report", tmp_path / "a.html")
    browser.open(tmp_path / "a.html")
    assert texts(browser, "header p") == ["16 arms: 11 tested, 3 untested placeholders and 2 of yours"]
    assert len(texts(browser, "#scores tbody tr")) == 16
    assert texts(browser, "#genus-meanings b") == ["industrial", "cobot", "soft", "tactile"]
    assert any(
        row.startswith("path accuracy (AT)") and "1.3 mm" in row for row in texts(browser, "#metrics tr")
    )
    assert texts(browser, "#processes th")[1:] == ["sealing a battery lid", "polishing", awkward]
    assert browser.run("document.getElementById('injected')") is None


def test_the_bench_report_says_that_it_is_simulated(browser, quick_bench):
    assert browser.open(quick_bench[1] / "bench.html") == ["spectrum"]
    assert "Everything on this page is simulated" in browser.run(
        "document.querySelector('.notice').innerText"
    )
    assert browser.run("document.querySelectorAll('td.pass, td.fail, td.unknown').length") == 2 * (6 + 2 * 4)
    browser.check_edges()
