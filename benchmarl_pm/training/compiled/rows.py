"""Gathering a table's rows. It waits on memory, so two threads are twice as fast as one."""

from typing import Any

import numpy as np
from numba import prange

from benchmarl_pm.training.compiled.arithmetic import copy_into, kernel, parallel_kernel


@parallel_kernel
def gather(in_parallel: bool, arguments: Any) -> None:
    """`arguments` are those of `_copy_row`."""
    if in_parallel:
        for row in prange(len(arguments[0])):
            _copy_row(np.int64(row), *arguments)
    else:
        for row in range(len(arguments[0])):
            _copy_row(row, *arguments)


@kernel
def _copy_row(row: int, gathered: np.ndarray, table: np.ndarray, numbers: np.ndarray) -> None:
    copy_into(gathered[row], table[numbers[row]])
