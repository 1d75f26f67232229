"""Running a kernel on several threads, for as long as that is faster than on one.

Threads wait for each other by spinning. Where another program has one of their cores, every call then lasts a time
slice of the scheduler's, and a training can slow down a hundredfold. A kernel's results are the same either way.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch

from benchmarl_pm.training.compiled.arithmetic import kernel
from benchmarl_pm.training.compiled.compilation import cached_njit

_PATIENCE = 20  # seconds on one thread for each second that several have lost
_LONGEST_PAUSE = 5  # seconds
_TRIALS = 3  # on one thread, to time it. The first may include compiling


_body: Any = None  # each copy of `_loop` has its own


def _loop(in_parallel: bool, arguments: Any) -> None:
    if in_parallel:
        for index in numba.prange(len(arguments[0])):
            _body(np.int64(index), *arguments)
    else:
        for index in range(len(arguments[0])):
            _body(index, *arguments)


def for_each(body: Callable) -> Callable[[bool, tuple], None]:
    """Makes `body(index, *arguments)` a kernel that `Threads.run` calls for each index of the first argument."""
    loop = FunctionType(_loop.__code__, globals() | {"_body": kernel(body)})  # numba could not cache a closure
    loop.__qualname__ = f"{body.__module__.rpartition('.')[2]}_{body.__name__}"
    # On Linux numba's threads are torch's own. Elsewhere their two copies of OpenMP can clash.
    return cached_njit(parallel=sys.platform == "linux")(loop)


class Threads:
    def __init__(self) -> None:
        self.count, self.paused_until = 1, 0.0
        self.times_alone: dict[tuple, list[float]] = defaultdict(list)  # by kernel and size of work

    @contextmanager
    def taken_from_torch(self, leaving_it_one: bool) -> Iterator[None]:
        """Kernels have as many threads as torch has. Between kernels there may be too little for torch's to do."""
        before = torch.get_num_threads()
        self.count = min(before, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
        if self.count > 1:
            numba.set_num_threads(self.count)
        torch.set_num_threads(1 if leaving_it_one else before)
        try:
            yield
        finally:
            torch.set_num_threads(before)

    def run(self, loop: Callable[[bool, tuple], None], *arguments: object) -> None:
        """`loop` comes from `for_each`."""
        if self.count == 1:
            return loop(False, arguments)
        alone = self.times_alone[loop, *(getattr(each, "shape", each) for each in arguments)]
        started = time.perf_counter()
        in_parallel = len(alone) == _TRIALS and started > self.paused_until
        loop(in_parallel, arguments)
        ended = time.perf_counter()
        if len(alone) < _TRIALS:
            alone.append(ended - started)
        elif in_parallel and (lost := ended - started - 2 * min(alone)) > 0:
            self.paused_until = ended + min(_PATIENCE * lost, _LONGEST_PAUSE)
        return None


threads = Threads()  # the process has one pool
