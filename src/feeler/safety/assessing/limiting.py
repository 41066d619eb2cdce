"""For each step of the path and each kind of contact, the body area that permits the lowest speed."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from feeler.arrays import Flags, Floats, Ints, Records
from feeler.people.areas import HEAD_AREAS, BodyArea
from feeler.robot.kinematics import jacobian
from feeler.robot.stand_ins import Capsule
from feeler.safety.assessing.approaches import APPROACH, Approaches, find_approaches
from feeler.safety.assessing.impact import Impact
from feeler.safety.assessing.surroundings import Surroundings
from feeler.safety.cell import Cell
from feeler.safety.clamping import ContactStop, Cushion, Padding
from feeler.safety.envelope import TOOL
from feeler.safety.exposure import Exposure, Zone, extent_of
from feeler.safety.feeling import felt_forces, threshold_source
from feeler.safety.limits import MAX_EFFECTIVE_MASS, permitted_force
from feeler.safety.masses import mobilities, standard_mass
from feeler.safety.stretches import PathStretch

SHORT_LEVER = 0.1
"""A force that passes nearer than this to every joint's axis is hard to feel through the joints [m]."""

_SAME_PLACE = 0.05  # m of travel; a gap that closes again within it is the same occasion.
_RIPPLE = 5e-4  # m; a level move between two samples sags by up to this.

STRICTEST = np.dtype(
    [("approach", APPROACH)]
    + [(name, "i8") for name in ("area", "met", "capsule")]
    + [(name, "f8") for name in ("permitted", "mass", "threshold")]
)
"""One step's strictest contact. `permitted` is for the fastest point [m/s], and infinite if there is none.

`met` has a bit for each area that can be met, and `capsule` is an index into the stretch's capsules.
"""


class ContactKind(NamedTuple):
    """A kind of contact. A clamp is against an obstacle, another link, or something that is not described."""

    is_clamp: bool
    obstacle: str | None
    other_link: str | None
    zone: Zone
    has_short_lever: bool


def touching_surface(stretch: PathStretch, capsule: Capsule) -> tuple[float, Padding | None]:
    """Return a capsule's contact area [cm²] and padding."""
    usual, phase = stretch.safety.contact_area, stretch.phase
    if phase is None:
        return usual, None
    if capsule.name == TOOL:
        return phase.contact_area or usual, phase.padding
    # A robot file's tool shapes are on the last link, so that takes the worse of both.
    if capsule.link == stretch.arm.capsules[-1].link:
        area, tool, link = min(phase.contact_area or usual, usual), phase.padding, phase.link_padding
        if not (tool and link):
            return area, None
        return area, Padding(
            stiffness=max(tool.stiffness, link.stiffness), travel=min(tool.travel, link.travel)
        )
    return usual, phase.link_padding


def can_meet(
    area: BodyArea, rows: Records, exposure: Exposure, contact_area: float, padding: Padding | None
) -> Flags:
    """Tell which records of `APPROACH` can meet an area. NaN, as for an unknown floor, rules nothing out."""
    extent, (low, high) = extent_of(area.number), exposure.heights(area.number)
    harmless = Cushion(area.stiffness, padding).compression(permitted_force(area, contact_area, clamped=True))
    ruled_out = (rows["highest"] < low) | (rows["lowest"] > high) | (rows["closure"] < harmless)
    ruled_out |= (rows["gap"] >= extent.safe_gap) | (rows["room"] < extent.thinnest)
    if extent.zone != "arms" and not exposure.stoop:
        ruled_out |= ~rows["fits_upright"]
    return np.asarray(~ruled_out)


def strictest_contacts(
    cell: Cell, stretch: PathStretch, around: Surroundings, table: Sequence[BodyArea], stop: ContactStop
) -> dict[ContactKind, Records]:
    """Return a record of `STRICTEST` for each step of a stretch, for each kind that occurs in it."""
    exposed = {*HEAD_AREAS, *(cell.safety.exposed_areas or (area.number for area in table))}
    # Among areas that permit the same speed, the one with the lowest pressure limit is named.
    areas = sorted((area for area in table if area.number in exposed), key=lambda area: area.pressure)
    mobility = None
    if stretch.safety.effective_mass == "matrix":
        q, tool_length = stretch.fine.q[stretch.nodes], stretch.safety.tool_length or 0.0
        mobility = mobilities(cell.robot, q, stretch.safety.load, tool_length)
    found: dict[ContactKind, Records] = {}
    for approaches in find_approaches(cell.robot, stretch, around):
        source = _Source(cell, stretch, approaches, stop, mobility)
        for area in areas if len(approaches.rows) else ():
            for kind, rows in source.contacts(area):
                if kind not in found:
                    found[kind] = np.zeros(len(stretch.nodes) - 1, STRICTEST)
                    found[kind]["permitted"] = np.inf
                _keep_strictest(found[kind], rows)
    return found


def occasions(stretch: PathStretch, kind: ContactKind, strictest: Records) -> list[Ints]:
    """Return the steps of each time that a gap closes, or all steps of a contact that needs no gap."""
    steps, lengths = np.flatnonzero(np.isfinite(strictest["permitted"])), stretch.lengths
    if not (kind.obstacle or kind.other_link):
        return [steps]
    runs = np.split(steps, np.flatnonzero(np.diff(lengths.cumsum()[steps]) > _SAME_PLACE) + 1)
    return [run for run in runs if strictest["approach"]["share"][run] @ lengths[run] > _RIPPLE]


def _keep_strictest(kept: Records, rows: Records) -> None:
    step, lowest = rows["approach"]["step"].copy(), kept["permitted"].copy()
    np.minimum.at(lowest, step, rows["permitted"])
    wins = (rows["permitted"] == lowest[step]) & (rows["permitted"] < kept["permitted"][step])
    met = kept["met"].copy()
    met[step] |= rows["met"]
    kept[step[wins]] = rows[wins]
    kept["met"] = met


class _Source:
    """One capsule's approaches to one counterpart, as contacts with each body area."""

    def __init__(
        self,
        cell: Cell,
        stretch: PathStretch,
        approaches: Approaches,
        stop: ContactStop,
        mobility: Floats | None,
    ) -> None:
        self.cell, self.stretch, self.mobility = cell, stretch, mobility
        self.capsule, self.counterpart, self.rows = approaches
        is_anywhere = cell.safety.clamping and not cell.obstacles
        self.stop = stop if self.counterpart or is_anywhere else None
        self.is_between_links = isinstance(self.counterpart, Capsule)

    def contacts(self, area: BodyArea) -> Iterator[tuple[ContactKind, Records]]:
        """Yield records of `STRICTEST` for the approaches that can meet an area."""
        against = self.counterpart.name if self.counterpart else None
        names = area.number, self.capsule.name, against, self.stretch.phase_name
        if any(exclusion.covers(*names) for exclusion in self.cell.exclusions):
            return
        surface = touching_surface(self.stretch, self.capsule)
        met = np.flatnonzero(can_meet(area, self.rows, self.cell.exposure, *surface))
        if not len(met):
            return
        rows = np.zeros(len(met), STRICTEST)
        rows["approach"], rows["area"], rows["met"] = self.rows[met], area.number, 1 << area.number
        rows["capsule"] = [own is self.capsule for own in self.stretch.arm.capsules].index(True)
        rows["mass"], rows["threshold"] = self._masses(area, met), self._thresholds[met]
        share, human_speed = rows["approach"]["share"], self.cell.safety.human_speed
        impact = Impact(area, *surface, rows["mass"], self.stop, rows["threshold"], share, human_speed)
        rows["permitted"] = impact.permitted_speed / share
        obstacle, link = (None, against) if self.is_between_links else (against, None)
        for is_short in (False, True):
            if (chosen := self._has_short_lever[met] == is_short).any():
                zone = extent_of(area.number).zone
                yield ContactKind(self.stop is not None, obstacle, link, zone, is_short), rows[chosen]

    def _masses(self, area: BodyArea, met: Ints) -> Floats:
        """Return the reduced masses [kg]."""
        recoil, given = 0.0 if self.stop else 1 / area.mass, self.stretch.safety.effective_mass
        if self.mobility is None or self.is_between_links:
            mass = (
                given
                if isinstance(given, float)
                else standard_mass(self.cell.robot, self.stretch.safety.load)
            )
            return np.full(len(met), 1 / (1 / mass + recoil))
        inverse_masses, weights = (own[met] for own in self._principal_mobilities)
        if self.stop:
            return np.asarray(1 / np.maximum((weights * inverse_masses).sum(axis=1), 1 / MAX_EFFECTIVE_MASS))
        # A body can stand at any angle to the motion d. The worst one meets the mass dᵀ·(Λ⁻¹ + I/m_H)⁻¹·d.
        return np.asarray((weights / (inverse_masses + recoil)).sum(axis=1))

    @cached_property
    def _principal_mobilities(self) -> tuple[Floats, Floats]:
        """The eigenvalues (n, 3) of each place's Λ⁻¹ = J·M⁻¹·Jᵀ, and the direction's squared parts."""
        assert self.mobility is not None
        unit_forces = np.broadcast_to(np.eye(3), (len(self.rows), 3, 3))
        wrenches = np.concatenate([unit_forces, np.cross(self.rows["place"][:, None], unit_forces)], axis=2)
        own = self.mobility[self.rows["step"], self.capsule.link]
        values, axes = np.linalg.eigh(wrenches @ own @ wrenches.mT)
        weights = np.einsum("nk,nka->na", self.rows["direction"], axes) ** 2
        weights[:, 0] += 1 - weights.sum(axis=1)  # A sphere that only spins has no direction: the heaviest.
        return np.maximum(values, 0.0), weights

    @cached_property
    def _torques(self) -> Floats:
        """What one newton in each gap causes (n, joints) [N·m]."""
        poses, places = self.stretch.poses[self.rows["step"]], self.rows["place"]
        linear = jacobian(self.cell.robot, poses, self.capsule.link, places)[:, :3]
        if isinstance(self.counterpart, Capsule):
            linear -= jacobian(self.cell.robot, poses, self.counterpart.link, places)[:, :3]
        return np.asarray(np.einsum("nk,nkj->nj", self.rows["direction"], linear))

    @cached_property
    def _is_calibrated(self) -> bool:
        return threshold_source(self.cell.robot, self.cell.safety.threshold) == "calibrated"

    @cached_property
    def _thresholds(self) -> Floats:
        if self.counterpart and self._is_calibrated:
            q = self.stretch.fine.q[self.stretch.nodes[self.rows["step"]]]
            return felt_forces(self.cell.robot, q, self._torques)
        return np.full(len(self.rows), self.stop.threshold if self.stop else 0.0)

    @cached_property
    def _has_short_lever(self) -> Flags:
        """Where one figure for the threshold cannot be trusted. A calibrated one follows the lever."""
        if self.counterpart is None or self._is_calibrated:
            return np.zeros(len(self.rows), bool)
        return np.asarray(np.abs(self._torques).max(axis=1) < SHORT_LEVER)
