"""The per-sample work: observers, thresholds and the states of the virtual sensor."""
