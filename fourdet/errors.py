"""The error for faults that the user can put right."""

import errno

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
"""The numbers of an ``OSError`` that means a full disk, quota or file."""


class FourdetError(Exception):
    """A bad file, config or set-up. The command line prints it without a traceback."""
