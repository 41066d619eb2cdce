"""A tracker's stamps against this computer's clock, and the programmed speed of a slowed arm."""

import math

import numpy as np
import pytest

from feeler.live.pace import FrameAges
from feeler.live.separation import ProgrammedSpeed

EPOCH = 1.8e9


def ages(stamps_at):
    """Return the age that each (arrival, stamp) is given; NaN for a frame that is not new."""
    clock = [0.0]
    judge, found = FrameAges(0.3, lambda: EPOCH + clock[0]), []
    for clock[0], stamp in stamps_at:
        found.append(judge.take(stamp, clock[0]) or (math.nan, math.nan))
    times, found = np.array(found).T
    assert (np.diff(times[np.isfinite(times)]) > 0).all()
    return found


def frames(start, stop, stamp):
    return [(now, stamp(now)) for now in np.arange(start, stop, 0.05)]


def test_stamps_on_our_own_clock_show_their_age_from_the_first_frame():
    assert ages(frames(0, 9, lambda now: EPOCH + now - 2)) == pytest.approx(2, abs=1e-5)


def test_a_tracker_that_falls_behind_stays_late():
    found = ages(frames(0, 10, lambda now: 0.9 * now) + frames(10, 60, lambda now: now - 1))
    assert found[0] == 0
    assert found[70:].min() > 0.3


def test_a_backlog_after_a_silence_is_late_and_milliseconds_are_doubted():
    assert ages(frames(0, 5, lambda now: now) + frames(7, 20, lambda now: now - 2))[100:].min() > 1.9
    assert np.isinf(ages(frames(0, 3, lambda now: 1000 * now))[1:]).all()


def test_stamps_that_stand_are_no_frames():
    assert np.isnan(ages(frames(0, 2, lambda _: 5.0))[1:]).all()


@pytest.mark.parametrize(
    ("resumes", "stamp", "doubted"),
    [(7, lambda t: t - 7, 1), (5, lambda t: t - 5, 3), (7, lambda t: t, 0)],
)
def test_a_new_clock_is_believed_after_a_while(resumes, stamp, doubted):
    found = ages(frames(0, 5, lambda now: now) + frames(resumes, 12, stamp))[100:]
    assert 0.05 * (found > 0.3).sum() == pytest.approx(doubted, abs=0.06)
    assert found[-1] < 0.01


def test_the_programmed_speed_is_never_underestimated_while_the_scale_changes():
    estimate, actual, found = ProgrammedSpeed(2.0, 0.2), 1.0, []
    for t in np.arange(0, 4, 0.002):
        scale = np.interp(t, [1, 1.01, 2, 2.5], [1, 0.34, 0.34, 1])
        actual += np.clip(scale - actual, -0.02, 0.02)
        found.append(estimate.step(t, 1.2 * actual, scale))
    assert min(found) >= 1.2 - 1e-9
    assert (found[990], found[-1]) == pytest.approx((1.2, 1.2), rel=0.03)


@pytest.mark.parametrize(("speed", "scale"), [(0.0, 1.0), (0.0, 0.0), (0.3, math.nan), (0.3, 0.0)])
def test_what_cannot_be_known_is_the_top_speed_which_grows_with_what_is_seen(speed, scale):
    estimate = ProgrammedSpeed(2.0, 0.2)
    assert estimate.step(0.0, speed, scale) == 2.0
    estimate.step(1.0, 2.6, math.nan)
    assert estimate.step(2.0, speed, scale) == 2.6
