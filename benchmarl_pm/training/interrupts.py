"""Ctrl-C and a scheduler's request to stop, as they were before tensordict handled them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def restored_interrupts() -> Iterator[None]:
    """Raise the KeyboardInterrupt or SystemExit behind a RuntimeError.

    A TensorDict that is used in a `with` block, as in every forward pass, returns itself from `__exit__` for these
    two. Python then asks for its truth value, which is a RuntimeError.
    """
    handled_outside = sys.exception()
    try:
        yield
    except RuntimeError as error:
        earlier = error.__context__
        while isinstance(earlier, Exception) and earlier is not handled_outside:
            earlier = earlier.__context__
        if isinstance(earlier, KeyboardInterrupt | SystemExit) and earlier is not handled_outside:
            raise earlier from None
        raise
