"""Looks at a user's recordings and writes a config for them: ``fourdet init``."""
