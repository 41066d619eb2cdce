"""Robust least squares over parameters that must stay physical.

A positive number, or a link's pseudo-inertia J, is held to its prior J₀ by the divergence
tr(J₀⁻¹·J) − log det J. It is convex, and infinite at the edge of the positive definite matrices, so the
result is physically consistent and equals the prior wherever the data say nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feeler.arrays import Floats
from feeler.robot.geometry import INERTIA_ENTRIES, UNIT_INERTIAS

_INDEPENDENT_SHARE = 0.2  # Model errors last for several windows, so each is less than one observation.
_OUTLIER = 2.5  # Standard deviations at which a window's weight is halved.
_REWEIGHTINGS = 5


@dataclass(frozen=True, eq=False)
class Prior:
    """What is known of one number or one link before the data.

    Attributes:
        value: A number, or a positive definite pseudo-inertia (4, 4).
        strength: 1/variance: of the relative error, or if `signed`, of the error itself.
        signed: Whether a number may be negative.
    """

    value: Floats | float
    strength: float
    signed: bool = False

    @property
    def coordinates(self) -> Floats:
        """The value as parameters: one, or ten for a link."""
        return (
            np.asarray(self.value)[INERTIA_ENTRIES]
            if np.ndim(self.value)
            else np.array([self.value], dtype=float)
        )


@dataclass(frozen=True, eq=False)
class Solution:
    """Parameters, their standard errors, and each joint's typical misfit."""

    parameters: Floats
    errors: Floats
    noise: Floats


def inertia_of(coordinates: Floats) -> Floats:
    """Return pseudo-inertias (..., 4, 4) from their coordinates (..., 10)."""
    return np.tensordot(coordinates, UNIT_INERTIAS, 1)


def solve(
    design: Floats, target: Floats, extra_noise: Floats, least_noise: Floats, priors: Sequence[Prior]
) -> Solution:
    """Fit design·x to the target, giving little weight to spikes.

    Args:
        design: (windows, joints, parameters).
        target: (windows, joints) [N·m].
        extra_noise: (windows, joints), a standard deviation on top of the joint's noise [N·m].
        least_noise: (joints,) [N·m].
        priors: For the parameters, in order.
    """
    barrier = _Barrier(priors)
    rows, x = design.reshape(-1, design.shape[2]), barrier.start
    noise = np.maximum(target.std(axis=0), least_noise)
    weights = 1 / (noise**2 + extra_noise**2)
    for _ in range(_REWEIGHTINGS):
        weighted = rows.T * (_INDEPENDENT_SHARE * weights.ravel())
        x, hessian = barrier.minimise(weighted @ rows, weighted @ target.ravel(), x)
        misfit = target - design @ x
        for joint, (values, own_extra) in enumerate(zip(misfit.T, extra_noise.T, strict=True)):
            surest = values[own_extra <= max(np.quantile(own_extra, 0.3), noise[joint] / 3)]
            noise[joint] = max(1.4826 * np.median(np.abs(surest)), least_noise[joint])
        variance = noise**2 + extra_noise**2
        weights = 1 / (variance + (misfit / _OUTLIER) ** 2)
    return Solution(x, np.sqrt(np.abs(np.diag(_inverse(hessian)))), noise)


def _inverse(matrix: Floats) -> Floats:
    scale = np.diag(matrix) ** -0.5
    scales = np.outer(scale, scale)
    return np.asarray(np.linalg.inv(matrix * scales + 1e-13 * np.eye(len(matrix))) * scales)


class _Barrier:
    """The sum of the priors' penalties, and Newton's method on it plus a quadratic."""

    def __init__(self, priors: Sequence[Prior]) -> None:
        self.start = np.concatenate([prior.coordinates for prior in priors])
        sizes = [len(prior.coordinates) for prior in priors]
        self.strength = np.repeat([prior.strength for prior in priors], sizes)
        self.signed = np.repeat([prior.signed for prior in priors], sizes)
        of_link = np.repeat([size > 1 for size in sizes], sizes)
        self.positive = ~self.signed & ~of_link
        self.links = np.flatnonzero(of_link).reshape(-1, 10)
        self.prior_inverses = np.linalg.inv(inertia_of(self.start[self.links]))

    def _penalty(self, x: Floats) -> float:
        ratios, inertias = x[self.positive] / self.start[self.positive], inertia_of(x[self.links])
        eigenvalues = np.linalg.eigvalsh(inertias)
        if (ratios <= 0).any() or (eigenvalues <= 0).any():
            return np.inf
        of_links = (self.prior_inverses * inertias).sum(axis=(1, 2)) - np.log(eigenvalues).sum(axis=1)
        return float(
            self.strength[self.positive] @ (ratios - np.log(ratios))
            + self.strength[self.signed] @ (x - self.start)[self.signed] ** 2 / 2
            + self.strength[self.links[:, 0]] @ of_links
        )

    def _derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        gradient, curvature = x - self.start, self.signed.astype(float)
        gradient[self.positive] = 1 / self.start[self.positive] - 1 / x[self.positive]
        curvature[self.positive] = x[self.positive] ** -2.0
        hessian = np.diag(curvature)
        for places, prior_inverse in zip(self.links, self.prior_inverses, strict=True):
            inverse = np.linalg.inv(inertia_of(x[places]))
            gradient[places] = (UNIT_INERTIAS * (prior_inverse - inverse)).sum(axis=(1, 2))
            products = inverse @ UNIT_INERTIAS
            hessian[np.ix_(places, places)] = np.einsum("aij,bji->ab", products, products)
        return self.strength * gradient, self.strength[:, None] * hessian

    def minimise(self, normal: Floats, right: Floats, x: Floats) -> tuple[Floats, Floats]:
        """Return the minimum of ½·xᵀ·normal·x − rightᵀ·x + penalty, from `x`, and the Hessian there."""
        for _ in range(200):
            slope = normal @ x - right
            gradient, hessian = self._derivatives(x)
            hessian += normal
            step = -_inverse(hessian) @ (gradient + slope)
            promised = -(gradient + slope) @ step
            if promised < 1e-4:
                break
            penalty = self._penalty(x)
            for length in 0.6 ** np.arange(40):
                # Looking a little further keeps the step from landing on the barrier's edge.
                inside = np.isfinite(self._penalty(x + 1.2 * length * step))
                change = length * slope @ step + 0.5 * length**2 * step @ normal @ step
                if inside and change + self._penalty(x + length * step) - penalty < -0.1 * length * promised:
                    break
            else:
                break
            x = x + length * step
        return x, hessian
