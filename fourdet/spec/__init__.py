"""Keeps a stored model independent of today's defaults. It needs neither torch nor MMEngine."""
