"""What a stored model says about itself. This package needs neither torch nor MMEngine."""
