"""Whether a file of a run folder is still what was written.

A folder's `checksums.json` lists the SHA-256 of its files. Files that it does not list, such as checkpoints and all
those of release 0.1.0, are checked by what they carry themselves: an archive's CRCs, and no zero byte in text.
"""

import hashlib
import json
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarl_pm.core import storage
from benchmarl_pm.core.errors import DamageError, RunError

CHECKSUMS = "checksums.json"

_ARCHIVES = (".pt", ".npz")
_TEXTS = (".csv", ".json", ".yaml")
_DIRECTORY_FLAG = 0x10  # of an entry in a zip archive


def record(folder: Path, paths: Iterable[Path]) -> None:
    """Note the present content of those of `paths` that exist. They lie in or under `folder`."""
    fresh = {path.relative_to(folder).as_posix(): _checksum(path) for path in paths if path.exists()}
    storage.write(folder / CHECKSUMS, json.dumps(_recorded(folder) | fresh, indent=2) + "\n")


@contextmanager
def reading(path: Path, folder: Path | None = None) -> Iterator[None]:
    """Verify `path`, and turn the block's failure to parse it into a short message.

    `folder` is the run folder, if that is not the file's own.
    """
    with _parsing(path):
        _verify(path, folder or path.parent)
        yield


def is_present(path: Path) -> bool:
    """Whether a file that not every run has is there. One that was written and is gone is an error."""
    if not path.exists() and path.name in _recorded(path.parent):
        raise damaged(path, "it is missing")
    return path.exists()


def changed_files(folder: Path) -> list[str]:
    """The names of the recorded files that are still there, but with other content."""
    present = {name: checksum for name, checksum in _recorded(folder).items() if (folder / name).is_file()}
    return [name for name, checksum in present.items() if _checksum(folder / name) != checksum]


def damaged(path: Path, cause: object) -> DamageError:
    return DamageError(f"cannot read {path}: {cause}. Restore the file, or repeat the run in a new folder")


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    try:
        yield
    except RunError, MemoryError:
        raise
    except OSError as error:
        raise damaged(path, error.strerror or "it is damaged") from error
    except Exception as error:  # given arbitrary bytes, parsers raise errors of every kind
        raise damaged(path, "it is damaged") from error


def _verify(path: Path, folder: Path) -> None:
    expected = _recorded(folder).get(path.relative_to(folder).as_posix())
    if expected is not None:
        if _checksum(path) != expected:
            raise damaged(path, f"it is damaged or was edited, since it no longer matches {CHECKSUMS}")
    elif path.suffix in _ARCHIVES:
        with zipfile.ZipFile(path) as archive:
            # torch gives uninitialised memory for an entry that is flagged as a directory.
            flagged = any(entry.external_attr & _DIRECTORY_FLAG for entry in archive.infolist())
            if flagged or archive.testzip() is not None:
                raise damaged(path, "it is damaged")
    elif path.suffix in _TEXTS and b"\0" in path.read_bytes():
        raise damaged(path, "it is damaged")


def _recorded(folder: Path) -> dict[str, str]:
    path = folder / CHECKSUMS
    if not path.exists():
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except ValueError, TypeError:
        raise DamageError(
            f"cannot read {path}: it is damaged. Restore the file, or delete it to use the run without its checks"
        ) from None


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
