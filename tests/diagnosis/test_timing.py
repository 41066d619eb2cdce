import re
from dataclasses import replace

import numpy as np
import pytest

import feeler
from tests.diagnosis.mistakes import kinds, warnings


def test_the_summary_of_an_even_clock(record):
    log, robot = record("aubo_i5")
    summary = feeler.check(replace(log, t=log.t + 1.7e9), robot).summary
    assert (summary.samples, summary.gaps) == (2800, 0)
    assert (summary.duration, summary.rate, summary.jitter) == pytest.approx((13.995, 200, 0), abs=1e-5)


@pytest.mark.parametrize("name", ["aubo_i5", "ur5e"])
def test_late_stamps_are_jitter_and_nothing_else(record, name):
    log, robot = record(name)
    latest = 0.4 * log.t[1]
    result = feeler.check(
        replace(log, t=log.t + np.random.default_rng(0).uniform(0, latest, len(log))), robot
    )
    assert [(finding.kind, finding.severity) for finding in result.findings] == [("jitter", "note")]
    assert result.summary.jitter == pytest.approx(latest / np.sqrt(6), rel=0.05)


def test_gaps_are_placed_even_between_chunks(record):
    log, robot = record("aubo_i5")
    result = feeler.check([log[:401], log[420:1001], log[1200:]], robot)
    assert (result.summary.gaps, result.summary.gap_time) == (2, pytest.approx(1.1))
    assert result.summary.rate == pytest.approx(200)
    (finding,) = result.findings
    assert "1 s at 5.000 s, 0.1 s at 2.000 s" in finding.message


@pytest.mark.parametrize("every", [4, 20])
def test_a_low_rate_is_the_only_finding(record, every):
    log, robot = record("aubo_i5")
    assert kinds(log[::every], robot) == ["low_rate"]


def test_the_rate_needed_follows_the_observers_band(record):
    log, robot = record("aubo_i5")
    assert kinds(log[::2], robot) == []
    assert kinds(log[::2], robot.replace(observer={"band_high_hz": 60})) == ["low_rate"]


def test_a_fast_republisher_does_not_hide_a_low_rate(record):
    log, robot = record("aubo_i5")
    (finding,) = warnings(replace(log[np.arange(len(log)) // 7 * 7], t=log.t), robot)
    changes = re.search(r"rows come at 200 Hz but their values change at only (\d+) Hz", finding.message)
    assert int(changes[1]) == pytest.approx(200 / 7, rel=0.1)


def test_a_clock_that_is_set_back_or_stands(record):
    log, robot = record("aubo_i5")
    (finding,) = warnings(replace(log, t=log.t - 48 * (log.t > 6)), robot)
    assert "backwards once, first at 6.000 s" in finding.message
    assert kinds(replace(log, t=0 * log.t), robot) == ["clock_stopped"]
