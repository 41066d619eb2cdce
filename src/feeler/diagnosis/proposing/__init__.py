"""What `feeler init` proposes for a log that nobody has described yet."""
