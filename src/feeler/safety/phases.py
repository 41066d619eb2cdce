"""Parts of a cycle in which the tool differs: it carries a part, or another surface of it is exposed."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from feeler.errors import CellError
from feeler.files import Table
from feeler.robot.units import within
from feeler.safety.clamping import Padding
from feeler.safety.limits import MAX_CONTACT_AREA
from feeler.safety.masses import MAX_LOAD
from feeler.safety.settings import Safety
from feeler.safety.trajectory import LONGEST_CYCLE, Trajectory

_ROUNDING = 0.01  # s, by which a typed time may pass the end of the programme.
_SHORTEST = 1e-3  # s

ProgrammeTime = Annotated[float, within(0, LONGEST_CYCLE, "s")]


class Phase(Table):
    """One of a cell file's [[phases]]. What it does not give is as in [safety].

    Attributes:
        start: From the programme's first sample [s].
        end: Likewise; by default the programme's end.
        load: Tool and workpiece [kg].
        contact_area: The tool's smallest surface that can touch a person [cm²].
        padding: On every such surface of the tool.
        link_padding: On all of the arm's links.
        tool_length: With `tool_radius`, the capsule that holds tool and workpiece [m].
    """

    name: Annotated[str, Field(min_length=1, max_length=60, pattern=r"^[^\x00-\x1f]*$")]
    start: ProgrammeTime = 0.0
    end: ProgrammeTime | None = None
    load: Annotated[float, within(0, MAX_LOAD, "kg")] | None = None
    contact_area: Annotated[float, within(0.01, MAX_CONTACT_AREA, "cm²")] | None = None
    padding: Padding | None = None
    link_padding: Padding | None = None
    tool_length: Annotated[float, within(0, 5, "m")] | None = None
    tool_radius: Annotated[float, within(0.001, 2, "m")] | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.end is not None and self.end < self.start + _SHORTEST:
            raise ValueError("`end` must be later than `start`")
        return self

    def apply(self, safety: Safety) -> Safety:
        """Return `safety` with this phase's load and tool. Its `contact_area` stays, for the links."""
        changes = self.model_dump(include={"load", "tool_length", "tool_radius"}, exclude_none=True)
        if isinstance(safety.effective_mass, float) and self.load is not None:
            changes["effective_mass"] = max(safety.effective_mass + self.load - safety.load, 0.01)
        return safety.model_copy(update=changes)


def place_phases(
    phases: Sequence[Phase], trajectory: Trajectory, safety: Safety, cell: Path
) -> tuple[Phase, ...]:
    """Return the phases in their order, on the trajectory's own clock; raise `CellError` if they clash."""
    clock = trajectory.t if trajectory.programme_t is None else trajectory.programme_t
    placed = []
    for phase in sorted(phases, key=lambda phase: phase.start):
        end = clock[-1] if phase.end is None else phase.end
        if end > clock[-1] + _ROUNDING or phase.start > clock[-1] - _SHORTEST:
            raise CellError(
                f"{cell}: the phase '{phase.name}' passes the end of the programme, at {clock[-1]:g} s. "
                "Count its times in seconds from the first sample."
            )
        if safety.tool_length is None and (phase.tool_length, phase.tool_radius) != (None, None):
            raise CellError(
                f"{cell}: the phase '{phase.name}' changes the tool's size. Give `tool_length` and "
                "`tool_radius` in [safety] too, for the rest of the cycle."
            )
        start, end = np.interp((phase.start, end), clock, trajectory.t).tolist()
        placed.append(phase.model_copy(update={"start": start, "end": end}))
    for earlier, later in pairwise(placed):
        if later.start < (earlier.end or 0):
            raise CellError(f"{cell}: the phases '{earlier.name}' and '{later.name}' overlap. Shorten one.")
    return tuple(placed)


def whole_cycle(phases: Sequence[Phase], duration: float) -> list[tuple[float, float, Phase | None]]:
    """Return the start and end [s] of each placed phase, and of the times between them, with None."""
    edges = sorted({0.0, duration, *(time for phase in phases for time in (phase.start, phase.end or 0.0))})
    starting = {phase.start: phase for phase in phases if phase.start != phase.end}
    return [(start, end, starting.get(start)) for start, end in pairwise(edges) if end - start > 1e-9]


def worst_of_phases(safety: Safety, phases: Sequence[Phase]) -> Safety:
    """Return `safety` with the heaviest load, the largest tool and the smallest surface of the cycle."""
    variants = [safety, *(phase.apply(safety) for phase in phases)]
    changes = {
        "contact_area": min([safety.contact_area, *filter(None, (own.contact_area for own in phases))])
    }
    if safety.tool_length is not None:
        changes |= {key: max(getattr(own, key) for own in variants) for key in ("tool_length", "tool_radius")}
    return max(variants, key=lambda own: own.load).model_copy(update=changes)
