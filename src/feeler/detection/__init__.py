"""`Sensor` and `detect`: from samples to events."""
