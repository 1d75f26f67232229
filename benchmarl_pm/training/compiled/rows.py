"""Gathering a table's rows. It waits on memory, so two threads are twice as fast as one."""

import numpy as np

from benchmarl_pm.training.compiled.arithmetic import copy_into
from benchmarl_pm.training.compiled.threads import for_each


@for_each
def gather(row: int, gathered: np.ndarray, table: np.ndarray, numbers: np.ndarray) -> None:
    copy_into(gathered[row], table[numbers[row]])
