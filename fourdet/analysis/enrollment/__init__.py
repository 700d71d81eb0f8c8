"""Adds a class to a classifier, or adapts it to a person, by refitting only its last layer."""
