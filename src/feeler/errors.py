"""The errors that feeler raises on purpose. Each message names the place, the cause and the remedy."""


class FeelerError(Exception):
    """Root of every error that feeler raises for bad input."""


class RobotError(FeelerError, ValueError):
    """A robot description is unreadable, or lacks something the job needs."""


class LogError(FeelerError, ValueError):
    """A log or its column map is unreadable, or does not fit the robot."""


class CalibrationError(FeelerError, ValueError):
    """The logs do not hold enough to identify what was asked for."""


class CellError(FeelerError, ValueError):
    """A cell file, a motion, a table of limits or a force curve is unreadable or impossible."""


class SettingError(FeelerError, ValueError):
    """An option or argument has a value that cannot work."""


class OutputError(FeelerError, OSError):
    """A result could not be written."""


class SourceError(FeelerError, OSError):
    """A controller cannot be reached, or refuses what a watch needs from it."""


def installing(extra: str) -> str:
    """Return the advice to install one of feeler's extras. The bare name would fetch another's package."""
    return f'In the folder of feeler\'s source, run: pip install ".[{extra}]"'
