"""Identifying an arm, and how far to trust the result, from contact-free motion."""
