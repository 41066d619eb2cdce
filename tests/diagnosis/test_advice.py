"""The advice of `check`, followed to the letter, leaves nothing to find."""

import re
import tomllib
from dataclasses import replace

import numpy as np
import pytest
import tomli_w

import feeler
from tests.diagnosis import mistakes
from tests.diagnosis.swinging import CONSTANTS, swinging
from tests.diagnosis.working import Shift
from tests.logs.formats import arm_messages, write_bag
from tests.robot.oracle import Oracle

LOG = swinging()
CURRENT = replace(LOG, torque=None, current=LOG.torque / CONSTANTS)
ROBOT = {"model": "ur5e", "drives": {"torque_constant": CONSTANTS, "effort": "torque"}}
ARM = feeler.load_robot("ur5e").replace(drives=ROBOT["drives"])
ROWS, THIRD = np.arange(len(LOG)), np.eye(6)[2]
COUNTS = np.rint(CURRENT.current / 0.00269).astype(int)


def moved(log, matrix):
    return replace(log, q=log.q @ matrix, dq=log.dq @ matrix)


def late(key, rows):
    return replace(LOG, **{key: np.roll(getattr(LOG, key), rows, axis=0)})[20:-20]


MISTAKES = {
    "degrees": ("degrees", mistakes.in_degrees(LOG)),
    "degrees alone": ("degrees", replace(LOG, q=np.degrees(LOG.q))),
    "milliradians": ("degrees", moved(LOG, 1e3 * np.eye(6))),
    "milliseconds": ("time_unit", replace(LOG, t=1e3 * LOG.t)),
    "rpm": ("velocity_mismatch", replace(LOG, dq=LOG.dq * 30 / np.pi)),
    "no speed": ("velocity_mismatch", replace(LOG, dq=0 * LOG.dq)),
    "twice the speed": ("velocity_mismatch", replace(LOG, dq=2 * LOG.dq)),
    "reversed speed": ("velocity_mismatch", replace(LOG, dq=LOG.dq * (1 - 2 * THIRD))),
    "speeds in turn": ("velocity_mismatch", replace(LOG, dq=LOG.dq[:, [1, 2, 0, 3, 4, 5]])),
    "late speed": ("late_velocity", late("dq", 15)),
    "held speed": ("slow_velocity", replace(LOG, dq=LOG.dq[ROWS // 8 * 8])),
    "late effort": ("late_effort", late("torque", 8)),
    "early effort": ("late_effort", late("torque", -12)),
    "amperes": ("current_as_torque", mistakes.mislabelled(CURRENT)),
    "newton-metres": ("torque_as_current", mistakes.mislabelled(LOG)),
    "milliamperes": ("effort_scale", replace(CURRENT, current=1e3 * CURRENT.current)),
    "a gear ratio": ("effort_scale", replace(LOG, torque=LOG.torque * (1 + 2 * THIRD))),
    "signs": ("sign_flipped", mistakes.flipped(CURRENT, 2, 5)),
    "order": ("joint_order", mistakes.reordered(LOG, [1, 2, 0, 3, 4, 5])),
    "reversed": ("position_reversed", mistakes.flipped(moved(LOG, np.diag(1 - 2 * THIRD)), 3)),
    "zero": ("zero_offset", replace(LOG, q=LOG.q + np.pi / 2 * THIRD)),
    "pendant": ("coupled_joints", moved(LOG, np.eye(6) - np.outer(np.eye(6)[1], THIRD))),
    "wrapped": ("integer_encoding", replace(CURRENT, current=(COUNTS % 65536 * 0.00269).round(4))),
    "sign bit": (
        "integer_encoding",
        replace(CURRENT, current=(abs(COUNTS) + 32768 * (COUNTS < 0)) * 0.00269),
    ),
    "wrapped speed": ("integer_encoding", replace(LOG, dq=np.rint(1e3 * LOG.dq) % 2**32 / 1e3)),
    "no weight": ("gravity_removed", mistakes.remounted(LOG, ARM, (0, 0, 0))),
    "wall": ("gravity_direction", swinging(gravity=(0, -9.81, 0))),
    "payload": ("payload", swinging(payload=2.5)),
}


def follow(message, column_map, robot):
    """Do what a message says to the content of the two files, as a reader with no other knowledge would."""
    if renamed := re.search(r"Rename \[(\w+)\] to \[(\w+)\]", message):
        column_map[renamed[2]] = column_map.pop(renamed[1])
    for setting, places in re.findall(r"`(\w+ = [^`]+)`(?= (?:and `[^`]+` )?(under [^`.]+|))", message):
        file = column_map if "column map" in message else robot
        for table in [file.setdefault(name, {}) for name in re.findall(r"\[(\w+)\]", places)] or [file]:
            table.update(tomllib.loads(setting))


def findings_after_advice(path, column_map, robot=ROBOT):
    """Return the kinds found before and after the advice is followed, and the log as it is then read."""
    robot, said = dict(robot), []
    for _ in range(2):
        for file, content in zip(
            (path.with_name("robot.toml"), path.with_name("map.toml")), (robot, column_map), strict=True
        ):
            file.write_text(tomli_w.dumps(content))
        arm = feeler.load_robot(path.with_name("robot.toml"))
        log = feeler.read_log(path, arm, columns=path.with_name("map.toml"))
        findings = feeler.check(log, arm).findings
        said.append(sorted({finding.kind for finding in findings}))
        for finding in findings:
            follow(finding.message, column_map, robot)
    return said, log


@pytest.mark.parametrize("name", MISTAKES)
def test_the_advice_mends_the_mistake(tmp_path, name):
    kind, spoilt = MISTAKES[name]
    feeler.write_log(spoilt, tmp_path / "run.parquet")
    said, log = findings_after_advice(tmp_path / "run.parquet", {})
    assert said == [[kind], []]
    if kind not in ("gravity_removed", "gravity_direction", "payload"):
        rows = np.rint(log.t * 100).astype(int)
        assert log.q == pytest.approx(LOG.q[rows], abs=1e-6)
        errors = np.abs(log.joint_torque(ARM) - LOG.torque[rows]).mean(axis=0)
        assert (errors < 0.06 * np.abs(LOG.torque).mean(axis=0)).all()


@pytest.mark.parametrize("name", ["degrees", "amperes", "order", "pendant"])
def test_the_advice_works_for_a_bag(tmp_path, name):
    kind, spoilt = MISTAKES[name]
    path = write_bag(tmp_path, "mcap", arm_messages(spoilt, ARM.joint_names))
    assert findings_after_advice(path, {})[0] == [[kind], []]


def test_the_advice_builds_on_the_map_and_on_earlier_advice(tmp_path):
    spoilt = mistakes.in_degrees(mistakes.flipped(replace(LOG, q=LOG.q + np.pi / 2 * THIRD), 1))
    feeler.write_log(spoilt, tmp_path / "run.csv")
    wrong = {"torque": {"signs": [-1, -1, 1, 1, 1, 1]}}
    said, log = findings_after_advice(tmp_path / "run.csv", wrong)
    assert said == [["degrees", "sign_flipped", "zero_offset"], []]
    assert np.hstack([log.q, log.torque]) == pytest.approx(np.hstack([LOG.q, LOG.torque]), abs=1e-6)
    feeler.write_log(
        mistakes.flipped(mistakes.reordered(mistakes.mislabelled(CURRENT), [2, 1, 0, 3, 4, 5]), 1),
        tmp_path / "run.csv",
    )
    said, log = findings_after_advice(tmp_path / "run.csv", {"torque": {"signs": [-1, 1, 1, 1, 1, 1]}})
    assert said == [["current_as_torque", "joint_order"], []]
    assert log.current == pytest.approx(CURRENT.current)


def test_a_slide_in_millimetres_and_a_clock_with_no_velocity(tmp_path):
    links = [link.model_dump(exclude_none=True) for link in ARM.links]
    links[0] |= {"type": "prismatic", "axis": (1, 0, 0), "lower": -2, "upper": 2}
    oracle = Oracle.of(ARM.replace(links=links))
    torque = np.array(
        [
            oracle.torque(*state)
            for state in zip(LOG.q, LOG.dq, np.gradient(LOG.dq, 0.01, axis=0), strict=True)
        ]
    )
    feeler.write_log(
        replace(LOG, q=LOG.q * [1e3, 1, 1, 1, 1, 1], dq=None, torque=torque), tmp_path / "run.csv"
    )
    assert findings_after_advice(tmp_path / "run.csv", {}, {"links": links})[0] == [["millimetres"], []]
    feeler.write_log(replace(LOG, t=1e6 * LOG.t, dq=None, torque=torque), tmp_path / "run.csv")
    said, log = findings_after_advice(tmp_path / "run.csv", {}, {"links": links})
    assert "low_rate" in said[0] and said[1] == [] and log.t == pytest.approx(LOG.t)


def test_calibrating_as_advised_learns_the_cable():
    shift = Shift("panda", seed=1, seconds=90, geared=False)
    log = shift.log(shift.hose())
    (finding,) = feeler.check(log, shift.robot).findings
    assert "`feeler calibrate` learns such a load" in finding.message
    assert feeler.check(log, feeler.calibrate(log, shift.robot).robot).findings == ()


def test_a_log_that_is_split_as_advised_has_no_reset():
    log = replace(LOG, t=np.where(LOG.t < 8, LOG.t + 100, LOG.t))
    (finding,) = feeler.check(log, ARM).findings
    last = int(np.abs(log.t - float(re.search(r"first at (\S+) s. Split", finding.message)[1])).argmin())
    assert [mistakes.kinds(part, ARM) for part in (log[: last + 1], log[last + 1 :])] == [[], []]
