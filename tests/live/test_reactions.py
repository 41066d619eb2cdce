import numpy as np
import pytest

from feeler.detection.sensor import Reading
from feeler.errors import SettingError
from feeler.live.reactions import Reactor

STEP = 0.002
AHEAD = np.array([0.5, 0.0, 0.0])
AGAINST, ACROSS = np.array([-20.0, 5.0, 0.0]), np.array([0.0, 20.0, 10.0])


class Bench:
    """An arm that does at once what it is told, and a sensor that reads what the test says."""

    def __init__(self, programmed=AHEAD, offset=0.0, **settings):
        self.reactor, self.programmed, self.offset = Reactor(**settings), np.array(programmed), offset
        self.t, self.q, self.dq = 0.0, np.zeros(3), self.programmed
        self.feel(1.0)

    def feel(self, seconds, state="normal", torque=(0, 0, 0), obeys=True, score=None):
        commands = []
        for _ in range(round(seconds / STEP)):
            self.t += STEP
            residual = np.add(torque, self.offset, dtype=float)
            reading = Reading(self.t, state, score or np.abs(torque).max() / 5, residual, np.zeros(3))
            commands.append(command := self.reactor.step(reading, self.dq))
            self.dq = (command.speed_scale * self.programmed + command.velocity) * obeys
            self.q = self.q + STEP * self.dq
        return commands


def modes(commands):
    return list(dict.fromkeys(command.mode for command in commands))


def test_a_contact_pauses_and_work_resumes_two_seconds_after_the_last_one():
    bench = Bench()
    assert bench.feel(0.1, "disturbance", ACROSS)[-1][:2] == ("working", 1.0)
    assert bench.feel(3.0, "contact", ACROSS)[0][:2] == ("paused", 0.0)
    assert modes(bench.feel(1.5) + bench.feel(0.1, "contact", AGAINST)) == ["paused"]
    scales = np.array([command.speed_scale for command in bench.feel(3.0)])
    assert STEP * np.argmax(scales > 0) == pytest.approx(2.0, abs=0.005)
    assert STEP * np.argmax(scales == 1) == pytest.approx(2.5, abs=0.01)


def test_without_resuming_a_pause_lasts_until_reset():
    bench = Bench(resumes=False)
    assert modes(bench.feel(0.1, "contact", ACROSS) + bench.feel(5.0)) == ["paused"]
    bench.reactor.reset()
    assert bench.feel(1.0)[-1][:2] == ("working", 1.0)


@pytest.mark.parametrize(("state", "cause"), [("collision", "collision"), ("contact", "trapped")])
def test_a_retreat_follows_the_torque_within_its_bounds_and_then_needs_a_reset(state, cause):
    bench = Bench(offset=np.array([3.0, -8.0, 4.0]), retreat_speed=0.2, retreat_distance=0.1)
    start = bench.q
    commands = bench.feel(0.1, state, AGAINST) + bench.feel(5.0) + bench.feel(0.1, "collision", ACROSS)
    assert modes(commands) == ["retreating", "stopped"]
    assert {(command.cause, command.speed_scale) for command in commands} == {(cause, 0.0)}
    assert max(np.abs(command.velocity).max() for command in commands) == pytest.approx(0.2)
    assert bench.q - start == pytest.approx(0.1 * AGAINST / 20, abs=0.006)
    bench.reactor.reset()
    assert modes(bench.feel(0.1)) == ["working"]


def test_a_spinning_wrist_does_not_hide_a_slow_squeeze():
    assert Bench(programmed=[0.01, 0, 3.0]).feel(STEP, "contact", AGAINST)[0].cause == "trapped"


@pytest.mark.parametrize(
    ("programmed", "torque"), [(AHEAD, -AGAINST), (AHEAD, (-1, 20, 0)), (0 * AHEAD, AGAINST)]
)
def test_a_push_along_or_across_the_motion_or_on_a_standing_arm_is_no_trap(programmed, torque):
    assert modes(Bench(programmed).feel(1.0, "contact", torque)) == ["paused"]


def test_a_retreat_ends_at_something_behind_the_arm():
    bench = Bench()
    bench.feel(0.05, "collision", AGAINST)
    assert bench.feel(0.04, "collision", -2 * AGAINST)[-1].mode == "stopped"


def test_a_retreat_goes_on_while_the_hit_fades_into_friction_error():
    bench = Bench()
    bench.feel(0.05, "collision", AGAINST)
    assert modes(bench.feel(0.1, "collision", -0.05 * AGAINST, score=2.0)) == ["retreating"]


def test_a_retreat_that_the_arm_does_not_make_ends_in_time():
    commands = Bench().feel(2.0, "collision", AGAINST, obeys=False)
    assert STEP * sum(command.mode == "retreating" for command in commands) == pytest.approx(1.0, abs=0.005)


@pytest.mark.parametrize("before", ["normal", "contact", "collision"])
def test_a_fault_stops_every_motion_until_reset(before):
    bench = Bench(guide_admittance=0.01)
    bench.feel(0.05, before, ACROSS)
    commands = bench.feel(0.01, "fault", (np.nan,) * 3) + bench.feel(3.0)
    assert {(c.mode, c.cause, c.speed_scale, c.velocity.any()) for c in commands} == {
        ("stopped", "fault", 0, False)
    }
    bench.reactor.reset()
    assert modes(bench.feel(0.01, "fault")) == ["stopped"]


def test_an_unknown_velocity_is_a_fault_and_a_leap_of_the_clock_is_no_wait():
    bench = Bench()
    bench.feel(0.1, "contact", ACROSS)
    bench.t += 60
    assert modes(bench.feel(1.0)) == ["paused"]
    bench.dq = np.full(3, np.nan)
    assert bench.feel(STEP)[0].cause == "fault"


def test_guiding_moves_with_the_hand_at_a_bounded_speed_and_only_while_it_is_there():
    bench = Bench(guide_admittance=0.01, guide_speed=0.25)
    assert bench.feel(1.0, "contact", ACROSS)[-1].velocity == pytest.approx(0.01 * ACROSS, abs=1e-4)
    assert bench.feel(1.0, "contact", 9 * ACROSS)[-1].velocity == pytest.approx([0, 0.25, 0.125], abs=1e-4)
    after = bench.feel(3.0)
    assert modes(after) == ["paused", "working"]
    assert not np.any([command.velocity for command in after])


def test_bad_settings_and_velocities_are_named():
    with pytest.raises(SettingError, match="Did you mean 'resumes'"):
        Reactor(resume=False)
    with pytest.raises(SettingError, match="retreat_speed"):
        Reactor(retreat_speed=-1)
    with pytest.raises(SettingError, match="3 joint velocities"):
        Reactor().step(Reading(0.0, "normal", 0.0, np.zeros(3), np.zeros(3)), None)


@pytest.mark.parametrize(("growth", "cause"), [(2.0, "collision"), (0.5, "trapped")])
def test_a_trap_is_renamed_only_by_a_hit_that_makes_it_worse(growth, cause):
    bench = Bench()
    bench.feel(STEP, "contact", AGAINST)
    assert bench.feel(STEP, "collision", growth * AGAINST)[0].cause == cause
