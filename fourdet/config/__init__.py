"""Finds and reads configs."""
