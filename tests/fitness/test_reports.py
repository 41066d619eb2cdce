import json

import pytest

from tests.report.conftest import awkward, browser  # noqa: F401

# ruff: noqa: F811


@pytest.mark.parametrize(
    ("command", "plots", "words"),
    [
        (["atlas"], 13, "0.566"),
        (["classify", "UR5e"], 3, "The fewest tests that can settle it"),
        (["tree"], 1, "serial"),
        (["match", "wiring", "--limit", "force=1"], 0, "A_cF is 0.55 N, within 1 N"),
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


def test_the_bench_report_says_that_it_is_simulated(browser, quick_bench):
    assert browser.open(quick_bench[1] / "bench.html") == ["spectrum"]
    assert "Everything on this page is simulated" in browser.run(
        "document.querySelector('.notice').innerText"
    )
    assert browser.run("document.querySelectorAll('td.pass, td.fail, td.unknown').length") == 2 * (6 + 2 * 4)
