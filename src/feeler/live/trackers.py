"""Sources of people: frames from a live tracker, judged for their age, or a recording that is replayed."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

from feeler.live.pace import FrameAges
from feeler.live.promptness import give_way
from feeler.live.update import NOBODY
from feeler.people.body import STANDARD_SPEED, Pose
from feeler.people.crowd import Crowd, Keypoints, Sighting
from feeler.people.person import Person

TIMEOUT = 0.3
"""By default, so long [s] with no new frame stops the arm, and so does a frame that is so old."""

MOST_FRAMES = 60.0
"""A second. Of a faster tracker, the newest frame is taken."""

POLL = 0.05
"""The longest that a tracker's thread waits at a time [s]."""

_USUAL_AGE = 0.1  # [s]; `reaction_time` covers a frame's usual delay, and the wait for the next.

Frame = tuple[float, Mapping[str, Keypoints]]
"""A tracker's stamp [s], and each person's keypoints in the base frame [m]."""


class Tracker:
    """Knows where the people are, or why that is in doubt. This one never sees anybody."""

    def open(self) -> None:
        """Start; raise a `FeelerError` if that cannot be done."""

    def close(self) -> None:
        """End."""

    def sighting(self) -> Sighting:
        """Return the people now. This never waits."""
        return Sighting(NOBODY)

    @property
    def awaits_reset(self) -> bool:
        """Whether the doubt is one that a reset can overrule."""
        return False

    def reset(self) -> None:
        """Take an operator's word that the doubt is unfounded."""


class LiveTracker(Tracker, ABC):
    """A tracker whose frames are made into poses on a thread of their own.

    Args:
        name: For messages.
        crowd: Follows the people.
        timeout: See `TIMEOUT` [s].
        clock: The time that the tracker may be stamping with [s].
    """

    def __init__(
        self, name: str, crowd: Crowd, timeout: float, clock: Callable[[], float] = time.time
    ) -> None:
        self.name, self._crowd, self._timeout = name, crowd, timeout
        self._ages, self._forgets, self._is_late = FrameAges(timeout, clock), False, False
        # With when it came, and how old it was then.
        self._latest = Sighting(NOBODY, f"nothing has come from the tracker at {name} yet"), math.inf, 0.0
        self._closing = threading.Event()
        self._listener = threading.Thread(target=self._listen, name="feeler people", daemon=True)

    @abstractmethod
    def _next_frame(self) -> Frame | None:
        """Wait for `POLL` at most, and return the newest frame that has come."""

    def open(self) -> None:
        """Start to listen."""
        self._listener.start()

    def close(self) -> None:
        """Stop listening."""
        self._closing.set()
        self._listener.join()

    def _listen(self) -> None:
        give_way()
        while not self._closing.is_set():
            began, worked = time.perf_counter(), time.thread_time()
            if frame := self._next_frame():
                self.take(*frame)
            # Whatever is sent, this thread works for at most half of the time.
            rest = time.thread_time() - worked
            self._closing.wait(max(rest, 1 / MOST_FRAMES - (time.perf_counter() - began)))

    def take(self, t: float, people: Mapping[str, Keypoints]) -> None:
        """Take a frame. One that is not new is no sign of life."""
        now = time.perf_counter()
        if self._forgets:
            # Only what the operator was shown.
            (self._ages.accept_lag if self._is_late else self._crowd.forget_vanished)()
            self._forgets = False
        if not (dated := self._ages.take(t, now)):
            return
        sighting, age = self._crowd.update(dated[0], people), dated[1]
        self._is_late = self._timeout < age < math.inf
        if age == math.inf:
            sighting = sighting._replace(doubt="the tracker's clock has started anew, or is not in seconds")
        elif self._is_late:
            remedy = "Speed it up. Reset only if they are on time, and its clock is behind"
            sighting = sighting._replace(doubt=f"the tracker's frames come {age:.1f} s late. {remedy}")
        self._latest = sighting, now, age

    def sighting(self) -> Sighting:
        """Return the last frame's people, with room for where they may have gone if it is old."""
        sighting, came_at, age = self._latest
        waited = time.perf_counter() - came_at
        if waited > self._timeout:
            return Sighting(sighting.poses, f"the tracker has sent no new frame for {self._timeout:g} s")
        if sighting.doubt or age + waited <= _USUAL_AGE:
            return sighting
        slack = STANDARD_SPEED * (age + waited - _USUAL_AGE)
        return Sighting({name: _widened(pose, slack) for name, pose in sighting.poses.items()})

    @property
    def awaits_reset(self) -> bool:
        """Whether someone has vanished or the frames are late, which a reset can overrule."""
        is_heard = time.perf_counter() - self._latest[1] <= self._timeout
        return (self._crowd.has_vanished or (self._is_late and is_heard)) and not self._forgets

    def reset(self) -> None:
        """Take an operator's word at the next frame."""
        self._forgets = self._crowd.has_vanished or self._is_late


class ReplayedPerson(Tracker):
    """A recorded person, from the moment of `open`. The end of the recording is a tracker's silence."""

    def __init__(self, person: Person) -> None:
        self._person, self._start = person, math.inf

    def open(self) -> None:
        """Start the recording."""
        self._start = time.perf_counter()

    def sighting(self) -> Sighting:
        """Return the person now."""
        person, t = self._person, time.perf_counter() - self._start
        doubt = f"the recording {person.source} has ended" if t > person.duration else None
        return Sighting({person.name: person.pose(t)}, doubt)


def person_label(name: object) -> str:
    """Return what messages call someone, from a tracker's id for them."""
    return "person " + "".join(filter(str.isprintable, str(name)[:80]))


def _widened(pose: Pose, slack: float) -> Pose:
    segments = pose.segments.copy()
    segments["slack"] += slack
    return Pose(pose.body, segments)
