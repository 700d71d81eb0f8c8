"""The error for faults that the user can put right."""


class FourdetError(Exception):
    """A bad file, config or set-up. The command line prints it without a traceback."""
