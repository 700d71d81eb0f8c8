"""Checks of labels, channels, scale and data leaks. They use plain values and need no torch."""
