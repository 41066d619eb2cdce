"""The published arms and the user's, rated and compared pair by pair."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from feeler.fitness.arm import Arm
from feeler.fitness.classifying import Rating, classify
from feeler.fitness.errors import FitnessError
from feeler.fitness.genera import SIGNIFICANCE, Pair, Reference, compare, linked_groups
from feeler.fitness.published import CREDIT, with_published
from feeler.fitness.scoring import spectrum


@dataclass(frozen=True)
class Atlas:
    """All arms side by side.

    Attributes:
        ratings: By falling tactility.
        groups: The labels of the arms that pairs with p ≥ 0.05 chain together, by rising tactility.
    """

    ratings: tuple[Rating, ...]
    pairs: tuple[Pair, ...]
    groups: tuple[tuple[str, ...], ...]
    reference: Reference

    def alike(self) -> dict[str, dict[str, float]]:
        """Return the p of each pair that the test does not tell apart, by its first and second arm."""
        found: dict[str, dict[str, float]] = {}
        for pair in self.pairs:
            if pair.p >= SIGNIFICANCE:
                found.setdefault(pair.a, {})[pair.b] = pair.p
        return found

    def to_dict(self) -> dict[str, Any]:
        """Return what `fitness atlas --json` prints."""
        return {
            "robots": {r.arm.label: r.to_dict() | {"spectrum": spectrum(r.arm)} for r in self.ratings},
            "pairs": [asdict(pair) for pair in self.pairs],
            "groups": self.groups,
            "reference": self.reference.to_dict(),
            "source": CREDIT,
        }


def build_atlas(own: Sequence[Arm], reference: Reference) -> Atlas:
    """Return the atlas with the user's arms in it; raise `FitnessError` for one that is simulated."""
    for arm in own:
        if arm.origin == "simulated":
            raise FitnessError(
                f"{arm.label}: the atlas holds measured arms only. `feeler fitness classify` and `match` "
                "take simulated results."
            )
    arms = with_published(own)
    ratings = sorted((classify(arm, reference) for arm in arms), key=lambda rating: -rating.tactility.low)
    groups = tuple(tuple(arm.label for arm in group) for group in linked_groups(arms, reference.as_published))
    return Atlas(tuple(ratings), tuple(compare(arms, reference.as_published)), groups, reference)
