"""The error of the fitness tests."""

from feeler.errors import FeelerError


class FitnessError(FeelerError, ValueError):
    """An arm file or a test's recording is unreadable, or does not hold what the metric needs."""
