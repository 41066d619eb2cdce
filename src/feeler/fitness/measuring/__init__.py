"""The metrics from a test's recordings. `run.measure` is the way in."""
