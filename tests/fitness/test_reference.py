"""The shipped tables against the authors' databases, where those are at hand."""

import csv
import json

from feeler.fitness.processes import OPERATIONS, PROCESSES, QUALITIES
from feeler.fitness.published import published_arms


def test_every_published_value(recordings):
    with (recordings.parent / "facts" / "fitness" / "matrix.csv").open() as file:
        theirs = {
            row.pop("robot"): {k: float(v) for k, v in row.items() if v} for row in csv.DictReader(file)
        }
    assert {arm.name: {k: v.low for k, v in arm.values.items()} for arm in published_arms()} == theirs


def test_every_link_of_the_processes(recordings):
    theirs = json.loads((recordings.parent / "facts" / "fitness" / "processes.json").read_text())

    def plain(name):
        return name.lower().removesuffix("/weigh")

    ours = {name: {QUALITIES[key].name for key in keys} for name, keys in OPERATIONS.items()}
    assert ours == {plain(each["name"]): set(each["quality_metrics"]) for each in theirs["basic_operations"]}
    assert sorted(sorted(process.operations) for process in PROCESSES.values()) == sorted(
        sorted(map(plain, process["basic_operations"])) for process in theirs["processes"]
    )
