"""A cell at work: the live loop as a station file sets it up, and its outputs for a plant."""
