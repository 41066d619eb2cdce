"""A simulated arm with known touches, independent of the model under test."""
