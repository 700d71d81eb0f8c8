"""Finds a run's checkpoints, checks their training state, and resumes from it."""
