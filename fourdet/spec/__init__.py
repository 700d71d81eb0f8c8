"""The description that is stored with a model. This package needs neither torch nor MMEngine."""
