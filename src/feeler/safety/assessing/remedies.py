"""What would raise the permitted speed of a contact, each measure by itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from feeler.safety.assessing.impact import Impact
from feeler.safety.clamping import Padding
from feeler.safety.stopping import StopTable

FOAM = Padding(stiffness=10, travel=0.01)
"""An illustrative pad, about 20 mm thick."""

_WORTH_SAYING = 1.05
_MOST = 3


class Countermeasure(NamedTuple):
    """A `measure`, and the `permitted_speed` [m/s] with it; None if it removes the contact."""

    measure: str
    permitted_speed: float | None


def best_remedies(impacts: Sequence[Impact]) -> tuple[Countermeasure, ...]:
    """Return the measures that help most, best first, for the `impacts` of all areas at one place."""
    speeds: dict[str, list[float]] = {}
    for impact in impacts:
        for measure, changed in _variants(impact):
            speeds.setdefault(measure, []).append(float(changed.permitted_speed))
    now = min(float(impact.permitted_speed) for impact in impacts)
    ranked = sorted(((min(own), measure) for measure, own in speeds.items()), reverse=True)
    return tuple(
        Countermeasure(measure, speed) for speed, measure in ranked[:_MOST] if speed > _WORTH_SAYING * now
    )


def _variants(impact: Impact) -> Iterator[tuple[str, Impact]]:
    if impact.padding is None:
        pad = f"{FOAM.stiffness:g} N/mm over {1e3 * FOAM.travel:g} mm"
        yield f"Pad the touching part ({pad})", replace(impact, padding=FOAM)
    wider = 4 * impact.contact_area
    yield f"Widen the touching surface to {wider:g} cm²", replace(impact, contact_area=wider)
    if (stop := impact.stop) is None:
        return
    yield "Halve the force at which the arm stops", replace(impact, threshold=impact.threshold / 2)
    changes: dict[str, dict[str, object]] = {
        f"Halve the stop's delay, to {stop.delay / 2:.3g} s": {"delay": stop.delay / 2},
        "Let the arm back off after a contact": {"retreat": True},
    }
    if not isinstance(stop.deceleration, StopTable):
        harder = 2 * stop.deceleration
        changes[f"Brake twice as hard, at {harder:g} m/s²"] = {"deceleration": harder}
    for measure, change in changes.items():
        yield measure, replace(impact, stop=stop.model_copy(update=change))
