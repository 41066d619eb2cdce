import hashlib
import tomllib
from dataclasses import replace

import pytest

import feeler
from feeler.report.assessment import write_assessment_report
from feeler.safety import Exclusion, MeasuredContact
from tests.safety.scenes import EXAMPLES


@pytest.fixture(scope="module")
def written(tmp_path_factory, awkward):
    cell = feeler.load_cell(EXAMPLES / "conveyor.toml")
    first, *others = cell.obstacles
    cell = replace(
        cell,
        obstacles=(replace(first, name=awkward), *others),
        phases=(cell.phases[0].model_copy(update={"name": "w" * 60}),),
        exclusions=(Exclusion(areas=(28,), reason=awkward),),
    )
    result, path = feeler.assess(cell), tmp_path_factory.mktemp("assessment") / "report.html"
    write_assessment_report(result, path)
    return result, path


def test_the_document_holds_every_row_and_names_its_inputs(browser, written, awkward):
    result, path = written
    browser.open(path)
    rows = browser.run(
        "[...contacts.tBodies[0].rows].map((row) => [...row.cells].map((cell) => cell.innerText))"
    )
    for shown, row in zip(rows, result.contacts, strict=True):
        assert (shown[0], shown[6], shown[9]) == (row.id, f"{row.force:.0f}", row.verdict)
        assert 0 <= row.permitted_speed - float(shown[8]) < 1e-3  # Never rounded up.
    text = browser.run("document.body.innerText")
    assert all(sentence in text for _, sentence in result.assumptions) and "Approved by" in text
    assert hashlib.sha256((EXAMPLES / "conveyor.csv").read_bytes()).hexdigest()[:16] in text
    assert f"against {awkward}" in text and browser.run("document.getElementById('injected')") is None
    (entry,) = tomllib.loads(browser.run("document.querySelector('pre').innerText"))["measurements"]
    assert MeasuredContact(**entry).against == result.plan[0].contact.against


def test_nothing_passes_the_edge(browser, written):
    drawn = "[...document.querySelectorAll('figure > svg')].filter((own) => own.clientHeight > 100).length"
    browser.open(written[1], width=800)
    assert browser.run(drawn) == 4
    browser.check_edges()
    assert browser.run(drawn) == 4
