"""How findings name joints and list values."""

from collections.abc import Iterable, Sequence

from feeler.logs.damage import listing
from feeler.logs.log import Finding
from feeler.robot.model import Robot


def name_joints(robot: Robot, places: Iterable[int]) -> str:
    """Return, for indices from 0, words such as "joints 1 (shoulder) and 3 (elbow)"."""
    names = robot.joint_names
    words = [f"{place + 1} ({listing([names[place]])})" for place in places]
    if len(words) == 1:
        return f"joint {words[0]}"
    return "every joint" if len(words) == len(names) else f"joints {joined(words)}"


def joined(words: Sequence[str]) -> str:
    """Return "a, b and c"."""
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]


def about_joints(kind: str, message: str, robot: Robot, places: Iterable[int]) -> Finding:
    """Return a warning about the joints at `places`, whose names stand for "{joints}" in the message."""
    every = [int(place) for place in places]
    text = message.replace("{joints}", name_joints(robot, every), 1)
    return Finding(kind, text, tuple(place + 1 for place in every))


def toml_list(values: Iterable[float], decimals: int = 2) -> str:
    """Return numbers as a robot file or column map takes them."""
    return "[" + ", ".join(f"{round(float(value), decimals) + 0:g}" for value in values) + "]"
