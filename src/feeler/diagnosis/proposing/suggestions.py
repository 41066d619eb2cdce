"""The parts of a proposal, each with how sure it is."""

from dataclasses import dataclass, replace
from typing import Literal

Certainty = Literal["given", "sure", "likely", "a guess"]


@dataclass(frozen=True)
class Suggestion:
    """One thing that `feeler init` proposes.

    Attributes:
        subject: Such as "time" or "torque constants".
        value: What is proposed, in words.
        certainty: "given" if the user, the log's layout or the robot file has said so.
        reason: Why, and how to answer if it is wrong.
    """

    subject: str
    value: str
    certainty: Certainty
    reason: str

    @property
    def is_about_robot(self) -> bool:
        """Whether it goes into the robot file, and not into the column map."""
        return self.subject in ("torque constants", "payload")

    def doubted(self) -> "Suggestion":
        """Return it as it stands once the log has failed to fit the model."""
        if self.certainty == "given" or self.subject in ("time", "velocity"):
            return self
        return replace(self, certainty="a guess")

    def __str__(self) -> str:
        return f"{self.subject}: {self.value} ({self.certainty}). {self.reason}".rstrip()
