"""Downloads one file over HTTP, with a progress bar and a short message if it fails."""

from pathlib import Path
from typing import TYPE_CHECKING

from fourdet.errors import FourdetError

from .progress import progress_bar

if TYPE_CHECKING:
    import requests

_TIMEOUT_SECONDS = 60


def fetch(url: str, path: Path, title: str, advice: str = '') -> None:
    """Save ``url`` to ``path``. ``title`` labels the progress bar. ``advice`` ends any error."""
    import pooch
    import requests

    try:
        with progress_bar(title, 0) as bar:
            download = pooch.HTTPDownloader(bar, chunk_size=2**16, timeout=_TIMEOUT_SECONDS)
            download(url, str(path), None)
    except requests.RequestException as error:
        raise FourdetError(f'Cannot download {url}: {_cause(error)}. {advice}'.rstrip()) from error


def _cause(error: 'requests.RequestException') -> str:
    """Describe a failed request briefly. The library's own message nests three exceptions."""
    import requests

    if error.response is not None:
        return f'the server answered {error.response.status_code} {error.response.reason}'
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return 'the download was cut off'
    cause: BaseException = error
    while cause.__context__:
        cause = cause.__context__
    return str(cause).rstrip('.')
