from dataclasses import replace

import numpy as np
import pytest

from feeler.report import held_out


def test_friction_points_are_the_simulated_friction_whatever_curve_was_fitted(calibration, free):
    # Joint 1 carries no weight, and the true rigid arm leaves friction alone in its torque.
    validation = calibration.validation
    points = held_out.friction_points(validation, free.robot.replace(friction=None))[0]
    order = np.argsort(free.log.dq[:, 0])
    true = np.interp(points.speed, free.log.dq[order, 0], free.friction[order, 0])
    assert len(points.speed) > 100
    assert np.quantile(np.abs(points.friction / true - 1), 0.9) < 0.08


def test_the_spectrum_has_a_tone_at_its_frequency_and_with_its_power(calibration):
    validation = calibration.validation
    tone = 3 * np.sin(2 * np.pi * 12 * validation.t)
    frequencies, density = held_out.residual_spectra(replace(validation, raw=np.outer(tone, np.ones(6))))
    assert frequencies[density[:, 0].argmax()] == 12
    assert np.trapezoid(density[:, 0] ** 2, frequencies) == pytest.approx(3**2 / 2, rel=0.02)


def test_an_excerpt_shows_the_worst_misfit_and_breaks_at_a_gap(calibration):
    whole = calibration.validation
    kept = (whole.t < 18) | (whole.t > 19)
    raw = np.outer((whole.t > 20) & (whole.t < 20.5), np.full(6, 7.0))
    validation = replace(whole, **{key: values[kept] for key, values in (vars(whole) | {"raw": raw}).items()})
    excerpt = held_out.worst_excerpts(validation)[2]
    misfit = excerpt.predicted - excerpt.measured
    assert np.nanmax(misfit) == pytest.approx(7)
    assert 20 < excerpt.t[np.nanargmax(misfit)] < 20.5
    (gap,) = np.flatnonzero(np.isnan(excerpt.t))
    assert excerpt.t[gap - 1] < 18 < 19 < excerpt.t[gap + 1]


def test_the_highest_score_is_among_those_drawn(calibration):
    _, scores, _ = held_out.peak_scores(calibration.validation, 50)
    assert len(scores) == 50
    assert scores.max() == calibration.validation.score.max()
