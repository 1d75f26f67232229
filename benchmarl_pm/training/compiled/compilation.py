"""numba's compilation, cached in a folder for each kind of processor and state of the source, if any is writable.

numba's own cache has one unlocked index for all processors, so on a cluster's shared disk two kinds can overwrite
each other's machine code. It keeps a kernel when one that it calls has changed in another file. And it fails at
import if it finds no folder to write to.
"""

import functools
import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding
import platformdirs
from numba import njit
from numba.core import codegen, config

from benchmarl_pm.env.observation import ABSENT

_CONFIG: Any = config  # its attributes are set from the environment, on import
BAKED_IN = {"ABSENT": ABSENT}  # what kernels read from outside this package: numba compiles the values in


def cached_njit(**options: Any) -> Callable[[Callable], Any]:
    """`numba.njit` with `options`, as a decorator."""

    def decorate(function: Callable) -> Any:
        chosen = _CONFIG.CACHE_DIR
        folder = cache_folder(_candidates(chosen), processor())
        if folder is None:
            return njit(**options)(function)
        _CONFIG.CACHE_DIR = str(folder)  # numba reads it when it decorates, and not again
        try:
            return njit(cache=True, **options)(function)
        finally:
            _CONFIG.CACHE_DIR = chosen

    return decorate


def processor() -> str:
    """What decides the machine code: the host's model and instruction sets, and any that numba is told to assume."""
    host = llvmlite.binding.get_host_cpu_name(), codegen.get_host_cpu_features()
    return repr((*host, _CONFIG.CPU_NAME, _CONFIG.CPU_FEATURES))


@functools.cache
def cache_folder(candidates: tuple[Path, ...], processor: str) -> Path | None:
    """The processor's folder in the first of `candidates` that can be written to."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    name = hashlib.sha256(b"".join([processor.encode(), repr(BAKED_IN).encode(), *sources])).hexdigest()[:8]
    for candidate in candidates:
        try:
            (candidate / name).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=candidate / name).close()
        except OSError:
            continue
        return candidate / name
    return None


def _candidates(chosen: str) -> tuple[Path, ...]:
    """In numba's own order: NUMBA_CACHE_DIR, beside the code, then the user's cache folder."""
    usual = Path(__file__).with_name("__pycache__"), platformdirs.user_cache_path("benchmarl_pm") / "kernels"
    return (Path(chosen), *usual) if chosen else usual
