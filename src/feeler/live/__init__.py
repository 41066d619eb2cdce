"""A robot that is running now: sources of its samples, and reactions to what it feels."""
