"""Atomic writes, locks and format versions."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from benchmarl_pm.core.errors import InputError, RunError

PARTIAL = ".partial"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a refused permission into a message that names `path`."""
    try:
        yield
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}. Earlier files are intact") from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has filled it, so readers never see half a file."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    with writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            with suppress(OSError):
                scratch.unlink()


def write(path: Path, content: str | bytes | memoryview) -> None:
    """Replace `path` atomically. Text is stored as UTF-8."""
    with atomic(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[None]:
    """Hold the lock file `path`. The system releases it if the process dies."""
    lock = FileLock(path)
    with writing(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=wait)
        except Timeout:
            raise RunError(f"{path.parent} is in use by another process") from None
    try:
        yield
    finally:
        lock.release()


def check_format(found: object, supported: int, path: Path) -> None:
    """Refuse a file that another version of the package laid out differently."""
    if found != supported:
        raise InputError(f"{path} has format {found}, but this version of benchmarl_pm reads {supported}: upgrade it")
