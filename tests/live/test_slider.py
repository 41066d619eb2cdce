"""Pausing through the speed slider."""

from types import SimpleNamespace

import numpy as np
import pytest

import feeler
from feeler.errors import SourceError
from feeler.live import Notices, Reactions, Sample, slider
from feeler.live.supervisor import Supervisor
from feeler.simulation.controllers import RtdeController
from tests.live.peers import PATIENCE, publish, streaming, wait_until
from tests.live.runs import touched_run


class Pendant:
    """A slider whose packets lag five samples behind it, under a standing arm, on a clock of our own."""

    def __init__(self, monkeypatch, resumes):
        self.t, self.position, self.sent, self.follows = 0.0, 0.6, [], True
        self.lagging = [0.6] * 5
        monkeypatch.setattr(slider, "time", SimpleNamespace(perf_counter=lambda: self.t))
        self.name, self.notices = "the pendant", Notices()
        self.inputs = SimpleNamespace(claims={}, send=self.set_slider)
        self.pause = slider.Slider(self)
        self.supervisor = Supervisor(6, Reactions(resumes=resumes, retreat_distance=0), slider=self.pause)

    def warnings(self):
        return [finding.kind for finding in self.notices.take()]

    def set_slider(self, _, mask, fraction):
        self.sent.append(fraction)
        self.position = fraction if self.follows else self.position

    def feel(self, state, seconds, is_connected=True):
        torque = np.full(6, 5.0 * (state != "normal"))
        for _ in range(round(100 * seconds)):
            self.t += 0.01
            self.slider, *self.lagging = *self.lagging, self.position
            sample = Sample(self.t, [0] * 6, [0] * 6) if is_connected else None
            self.supervisor.step(feeler.Reading(self.t, state, torque[0], torque, torque), sample, None, None)
        return self.position


@pytest.mark.parametrize(
    ("state", "resumes"), [("contact", False), ("collision", False), ("collision", True), ("fault", True)]
)
def test_it_stays_down_until_the_pendant_raises_it(monkeypatch, state, resumes):
    pendant = Pendant(monkeypatch, resumes)
    assert (pendant.feel("normal", 1), pendant.feel("disturbance", 0.1), pendant.sent) == (0.6, 0.6, [])
    assert (pendant.feel(state, 0.01), pendant.feel("normal", 10), set(pendant.sent)) == (0, 0, {0})
    pendant.position, pendant.sent = 0.3, []
    assert (pendant.feel("normal", 2), pendant.sent) == (0.3, [])
    assert pendant.feel(state, 1) == 0
    pendant.position = 1.0
    assert pendant.feel(state, 0.1) == 0


def test_asked_to_resume_it_ramps_to_where_it_was_found(monkeypatch):
    pendant = Pendant(monkeypatch, True)
    assert (pendant.feel("contact", 1), pendant.feel("normal", 1.95)) == (0, 0)
    assert 0 < pendant.feel("normal", 0.08) < 0.1
    # The packets still show 0, and then that first rise, which is no hand on the pendant.
    assert (pendant.feel("contact", 0.02), pendant.feel("normal", 1.9)) == (0, 0)
    assert pendant.feel("normal", 1) == max(pendant.sent) == 0.6
    assert np.diff(pendant.sent).max() == pytest.approx(0.01 / 0.5)
    assert not pendant.pause.is_holding


def test_a_slider_that_is_up_after_an_outage_is_no_reset(monkeypatch):
    pendant = Pendant(monkeypatch, True)
    pendant.feel("collision", 2)
    pendant.feel("fault", 1, is_connected=False)
    pendant.position, pendant.lagging = 1.0, [1.0] * 5
    assert pendant.feel("normal", 5) == 0


@pytest.mark.parametrize("wish", [0.0, 0.05])
def test_a_hand_that_lowers_it_during_the_ramp_is_obeyed(monkeypatch, wish):
    pendant = Pendant(monkeypatch, True)
    pendant.feel("contact", 1)
    assert pendant.feel("normal", 2.2) > 0.3
    pendant.position = wish
    assert pendant.feel("normal", 3) == wish


def test_a_hand_that_lowers_it_during_a_stop_of_the_robot_is_obeyed(monkeypatch):
    pendant = Pendant(monkeypatch, True)
    pendant.feel("normal", 1)
    pendant.feel("fault", 1, is_connected=False)
    pendant.position = 0.1
    pendant.lagging = [0.1] * 5
    assert (pendant.feel("fault", 1, is_connected=False), pendant.feel("normal", 1)) == (0, 0)
    pendant.supervisor.reset()
    assert pendant.feel("normal", 2) == 0.1


def test_a_slider_that_does_not_follow_is_noticed(monkeypatch):
    pendant = Pendant(monkeypatch, False)
    pendant.follows = False
    pendant.feel("contact", 0.4)
    assert not pendant.warnings()
    pendant.feel("contact", 0.2)
    assert pendant.warnings() == ["slider_ignored"]


def test_a_touch_pauses_the_controller_and_a_second_client_is_told_why_it_cannot():
    robot, log, (push, _), _ = touched_run()
    untouched = log.t < push.detected
    with RtdeController() as controller, streaming(controller, log[untouched]) as address:

        def watch():
            return feeler.Watch(feeler.open_source(address, robot, timeout=PATIENCE), robot, pause=True)

        running = watch()
        loop = iter(running)
        while next(loop).t < log.t[untouched][-1]:
            assert controller.speed_slider == 1
        with pytest.raises(SourceError, match=r"IN_USE.*ROS driver.*without --pause"):
            watch().run()
        publish(controller, log[~untouched][:1])
        assert next(loop).command.speed_scale == 0
        wait_until(lambda: controller.speed_slider == 0)
        running.stop()
        assert [finding.kind for update in loop for finding in update.findings] == ["slider_held"]
