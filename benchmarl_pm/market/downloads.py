"""What the sources that download share: the cache, the retries, and the advice when there is no network."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

from benchmarl_pm.core import storage
from benchmarl_pm.market.source import Source

OFFLINE = """These work offline:
  python -m benchmarl_pm.run task=sample_pm
  python -m benchmarl_pm.run data=files data.path=FILE_OR_FOLDER
  python -m benchmarl_pm.run data=synthetic"""

_BACK_OFF = (1, 3, 9)  # seconds to wait after each failure


def attempts() -> Iterator[None]:
    """One turn of a loop for each try at a request, with a pause between them."""
    yield
    for pause in _BACK_OFF:
        time.sleep(pause)
        yield


def reason(error: Exception) -> str:
    """Why a request failed, in short."""
    return f"{type(error).__name__}: {str(error).partition(' See http')[0][:120]}"


def cache_folder(source: Source) -> Path:
    return Path(source.cache or platformdirs.user_cache_path("benchmarl_pm")).expanduser()


def through_cache[T](path: Path, stored: Callable[[Path], T | None], download: Callable[[], T], refresh: bool) -> T:
    """What is `stored` at `path`, or else a `download`, which only one process at a time makes."""
    if not refresh and (found := stored(path)) is not None:
        return found
    with storage.locked(path.with_suffix(".lock"), wait=True):
        if not refresh and (found := stored(path)) is not None:  # another process got there first
            return found
        return download()
