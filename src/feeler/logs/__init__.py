"""Logs of joint angle and effort: the type, and a reader for each format."""
