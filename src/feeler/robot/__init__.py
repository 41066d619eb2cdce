"""Descriptions of arms, and their kinematics and dynamics."""
