"""What is wrong with a log, or with the model for it."""
