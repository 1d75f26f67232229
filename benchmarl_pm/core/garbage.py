"""Keeping the garbage collector away from the libraries that a command imports.

torch and BenchMARL make most of a million objects that last as long as the process. The collector goes through them
many times while they are imported, again in each full collection, and several times more at exit.
"""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_process_is_ours = False


def own_process() -> None:
    """For the command lines and their workers. The collector of a notebook or of another program is left alone."""
    global _process_is_ours
    if not _process_is_ours:
        atexit.register(_leave_quietly)  # before the libraries register theirs, so it runs after them
    _process_is_ours = True


def _leave_quietly() -> None:
    """Triton, which torch imports, would list the objects that were never examined as leaks."""
    sys.stderr.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Collect nothing during the block and, if it imports anything new, never examine what exists at its end.

    No cycle that exists by then is ever freed, so it belongs before a run's large allocations.
    """
    if not (_process_is_ours and gc.isenabled()):
        yield
        return
    modules = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        gc.enable()
