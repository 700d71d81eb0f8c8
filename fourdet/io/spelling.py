"""Normalises the names that people give to files, classes and groups, to compare them."""

import re
import unicodedata

# NUL padding, zero-width spaces, direction marks and byte-order marks. Exporting or pasting text
# can leave them behind.
_INVISIBLE = '\0\u200b\u200e\u200f\u2060\ufeff'


def clean_name(text: str) -> str:
    """Strip outer spaces, and compose accented letters, which macOS stores as two characters."""
    return unicodedata.normalize('NFC', text).strip()


def without_invisible(text: str) -> str:
    """Remove the characters that take no room on a screen."""
    return re.sub(f'[{_INVISIBLE}]', '', text)


def spelling_key(text: str) -> str:
    """Return a key that ignores case, spacing and padding zeros: ``'S07 '`` matches ``'s7'``."""
    text = ' '.join(unicodedata.normalize('NFKC', text).casefold().split())
    leading_zeros, zero_decimals = r'(?<![\d.])0+(?=\d)', r'(?<=\d)[.,]0+$'
    return re.sub(f'{leading_zeros}|{zero_decimals}', '', text)
