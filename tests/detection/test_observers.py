"""The observers against the paper's transfer functions, and its fixed rules."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

import feeler
from tests.detection.exact import exact_log, pulse, residuals

ARM = feeler.load_robot("ur5e")
K1, K2 = 2 * np.pi * 19.5, 2 * np.pi * 4.6
FREQUENCIES = np.array([0.5, 2.0, 4.5, 10.0, 19.5, 50.0])  # One on each joint.


@pytest.fixture(scope="module")
def shaken():
    t = np.arange(0, 4, 1 / 2000)
    return exact_log(ARM, t, 10 * np.sin(2 * np.pi * np.outer(t, FREQUENCIES)))


def response(log, values):
    """Complex gain at each joint's frequency, over the last two seconds."""
    t = log.t[-4000:, None]
    return 2j * (values[-4000:] * np.exp(-2j * np.pi * FREQUENCIES * t)).mean(axis=0) / 10


def test_default_observers_follow_equations_12_and_21(shaken):
    found, s = residuals(shaken, ARM), 2j * np.pi * FREQUENCIES
    np.testing.assert_allclose(response(shaken, found["low_pass"]), K1 / (s + K1), rtol=0.005)
    np.testing.assert_allclose(response(shaken, found["band_pass"]), K1 * s / (s + K1) / (s + K2), rtol=0.005)


def test_gains_are_set_per_joint_and_in_the_general_form(shaken):
    hertz, k3 = np.arange(5.0, 11.0), np.array([500, 3000, 3600, 5000, 9000, 20000.0])
    observer = {"low_pass_hz": hertz.tolist(), "k1": 100.0, "k2": 20.0, "k3": k3.tolist()}
    found, s = residuals(shaken, ARM.replace(observer=observer)), 2j * np.pi * FREQUENCIES
    k = 2 * np.pi * hertz
    np.testing.assert_allclose(response(shaken, found["low_pass"]), k / (s + k), rtol=0.005)
    np.testing.assert_allclose(
        response(shaken, found["band_pass"]), 100 * s / (s * s + 120 * s + k3), rtol=0.005
    )


def test_the_comparison_method_is_a_pair_of_butterworth_filters(shaken):
    found = residuals(shaken, ARM, method="filter")
    for key, cutoff, kind in (("low_pass", K1, "low"), ("band_pass", K2, "high")):
        expected = signal.freqs(*signal.butter(2, cutoff, kind, analog=True), 2 * np.pi * FREQUENCIES)[1]
        np.testing.assert_allclose(np.abs(response(shaken, found[key])), np.abs(expected), rtol=0.02)


@pytest.mark.parametrize("rate", [30, 60, 125, 1000, 4000])
def test_a_step_is_followed_without_overshoot_at_any_rate(rate):
    t = np.arange(0, 1.5, 1 / rate)
    found = residuals(exact_log(ARM, t, 20.0 * (t > 0.5)[:, None]), ARM)
    assert np.nanmax(np.abs([found["low_pass"], found["band_pass"]])) < 20.05
    np.testing.assert_allclose(found["low_pass"][-1], 20, atol=0.05)
    np.testing.assert_allclose(found["band_pass"][-1], 0, atol=0.05)


@pytest.mark.parametrize("name", ["ur10e", "panda"])
@pytest.mark.parametrize("has_velocity", [True, False])
def test_free_motion_leaves_no_residual_on_an_uneven_clock(name, has_velocity):
    robot = feeler.load_robot(name)
    log = exact_log(robot, np.cumsum(np.random.default_rng(0).uniform(0.001, 0.003, 1500)))
    log = log if has_velocity else replace(log, dq=None)
    found = residuals(log, robot)
    assert np.abs(found["low_pass"][log.t > 0.3]).max() < 0.05
    assert feeler.detect(log, robot).touches == ()


def by_paper(external, t, **thresholds):
    fixed = {"low_pass": [4.0] * 6, "band_pass": [6.0] * 6} | thresholds
    return feeler.detect(
        exact_log(ARM, t, external), ARM.replace(thresholds={"paper": fixed}), method="paper"
    )


def test_the_papers_states_link_and_direction():
    t = np.arange(0, 4, 0.002)
    brief = pulse(t, 0.5, 0.04, [0, 6, 0, 0, 0, 0])
    slow = pulse(t, 1.0, 1.0, [9, -12, -8, 1, 0, 0])
    sharp = pulse(t, 3.0, 0.04, [30, 20, 0, 0, 0, 0])
    disturbance, contact, collision, *_ = by_paper(brief + slow + sharp, t).events
    assert (disturbance.kind, disturbance.detected) == ("disturbance", None)
    assert (contact.kind, contact.joint, contact.direction, contact.escalated) == ("contact", 3, -1, None)
    assert (collision.kind, collision.joint, collision.direction) == ("collision", 2, 1)
    # 12·sin(πt) reaches 4 at 0.108 s; then the filter's lag, and 30 ms over the threshold.
    assert contact.detected == pytest.approx(1.0 + np.arcsin(4 / 12) / np.pi + 1 / K1 + 0.03, abs=0.003)
    np.testing.assert_allclose(contact.peak_torque, [9, -12, -8, 1, 0, 0], atol=0.05)


def test_the_start_up_correction_acts_only_as_a_joint_leaves_rest():
    t = np.arange(0, 1.5, 0.002)
    dq = np.zeros((len(t), 6))
    dq[:, 0] = 0.5 * np.maximum(t - 0.5, 0)
    log = feeler.Log(t, np.cumsum(dq, axis=0) * 0.002, dq, torque=np.outer(t, np.full(6, 1e-3)))
    fixed = {"low_pass": [99.0] * 6, "band_pass": [99.0] * 6}
    robot = ARM.replace(gravity=(0, 0, 0), friction={"coulomb": [4.0] * 6})
    plain, corrected = (
        residuals(log, robot.replace(thresholds={"paper": fixed | more}), method="paper")["low_pass"]
        for more in ({}, {"startup_alpha": [0.5] * 6})
    )
    change = np.nan_to_num(corrected - plain)
    assert change[:, 0].max() == pytest.approx(0.5 * 4.0, abs=0.01)
    assert np.abs(change[(t < 0.5) | (t > 0.7)]).max() < 0.01 and not change[:, 1:].any()
