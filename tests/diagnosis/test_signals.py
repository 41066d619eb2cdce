"""Held, dead and unsigned signals, impossible inertias, and findings whose evidence is thin."""

import re
from dataclasses import replace

import numpy as np
import pytest

import feeler
from feeler.diagnosis.inertias import check_inertias
from feeler.robot.file import BUILT_IN_ARMS
from tests.diagnosis import mistakes
from tests.diagnosis.mistakes import kinds, warnings
from tests.diagnosis.swinging import swinging

LOG, ARM = swinging(), feeler.load_robot("ur5e")
ROWS = np.arange(len(LOG))


@pytest.mark.parametrize(("rate", "rows"), [(100, 10), (100, 2), (500, 50), (500, 17)])
def test_an_effort_that_is_held_is_named_with_its_rate(rate, rows):
    log = swinging(seconds=8, rate=rate)
    (finding,) = warnings(replace(log, torque=log.torque[np.arange(len(log)) // rows * rows]), ARM)
    assert finding.kind == "slow_effort"
    assert float(re.search(r"only (\S+) Hz", finding.message)[1]) == pytest.approx(rate / rows, rel=0.06)


def test_drives_that_are_polled_in_turn_and_one_slow_drive():
    in_turn = np.take_along_axis(
        LOG.torque, ((ROWS[:, None] - np.arange(6)) // 6 * 6 + np.arange(6)).clip(0), 0
    )
    assert kinds(replace(LOG, torque=in_turn), ARM) == ["slow_effort"]
    (finding,) = warnings(replace(LOG, torque=np.where(np.arange(6) == 1, in_turn, LOG.torque)), ARM)
    assert (finding.kind, finding.joints) == ("slow_effort", (2,))


def test_a_coarse_signal_is_neither_slow_nor_encoded():
    assert kinds(replace(LOG, dq=LOG.dq.round(2), torque=(LOG.torque / 0.5).round() * 0.5), ARM) == []
    assert "integer_encoding" not in kinds(replace(LOG, torque=np.abs(LOG.torque).round(2)), ARM)
    assert kinds(replace(LOG, q=np.rint(LOG.q / (2 * np.pi) * 65536) % 65536 * 2 * np.pi / 65536), ARM) == []


@pytest.mark.parametrize(
    ("torque", "joints"),
    [
        (LOG.torque * 1e-310, (1, 2, 3, 4, 5, 6)),
        (LOG.torque * [1, 1, 1, 1e-9, 1, 1], (4,)),
        (np.random.default_rng(0).normal(0, 1e-3, LOG.q.shape), (1, 2, 3, 4, 5, 6)),
        (np.where((ROWS[:, None] % 200 > 15) & (np.arange(6) == 5), 0, LOG.torque), (6,)),
    ],
    ids=["subnormal", "one joint", "faint noise", "mostly zero"],
)
def test_an_effort_that_is_all_but_zero(torque, joints):
    assert [(one.kind, one.joints) for one in warnings(replace(LOG, torque=torque), ARM)] == [
        ("no_effort", joints)
    ]


@pytest.mark.parametrize(
    ("inertia", "words"),
    [
        ((0.1, 0, 0, 0.1, 0, -0.05), "is -0.05"),
        ((0.01, 0, 0, 0.01, 0, 0.2), "other two"),
        ((9e4, 0, 0, 9e4, 0, 9e4), "from its centre"),
    ],
)
def test_an_impossible_inertia_is_named(inertia, words):
    links = [dict(link) | ({"inertia": inertia} if link.name == "forearm_link" else {}) for link in ARM.links]
    finding = warnings(LOG[:50], ARM.replace(links=links))[0]
    assert (finding.kind, finding.joints) == ("impossible_inertia", (3,))
    assert "`forearm_link`" in finding.message and words in finding.message


@pytest.mark.parametrize("name", BUILT_IN_ARMS)
def test_no_built_in_arm_has_an_impossible_inertia(name):
    assert check_inertias(feeler.load_robot(name)) == []


def test_thin_evidence_says_may_and_changes_no_map():
    whole, short = (feeler.check(mistakes.flipped(log, 4), ARM) for log in (LOG, LOG[:250]))
    assert "has its sign flipped" in whole.findings[0].message
    assert whole.column_map == {"torque": {"signs": [1, 1, 1, -1, 1, 1]}}
    assert "may have its sign flipped" in short.findings[0].message
    assert (short.column_map, short.mended) == ({}, ())


def test_another_arms_description_gets_no_cause_as_a_fact():
    for name in ("aubo_i5", "xarm6"):
        for rows in (slice(400), slice(400, 1000), slice(None)):
            findings = feeler.check(LOG[rows], feeler.load_robot(name)).findings
            assert findings
            assert all("may" in one.message or one.kind == "model_mismatch" for one in findings)


def test_a_real_arms_late_velocity_and_dead_wrist(recordings):
    robot = feeler.load_robot(recordings / "other_arms" / "tiago.toml")
    found = {
        one.kind: one
        for one in warnings(feeler.read_log(recordings / "other_arms" / "tiago.parquet", robot), robot)
    }
    assert found.keys() == {"late_velocity", "no_effort", "effort_scale"}
    assert found["no_effort"].joints == (6, 7, 8)
    assert 100 < int(re.search(r"(\d+) ms", found["late_velocity"].message)[1]) < 220
