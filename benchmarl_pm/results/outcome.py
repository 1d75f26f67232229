"""Everything that a finished run has to say."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.portfolio import Record
from benchmarl_pm.portfolio.record import EQUAL_WEIGHT


@dataclass(frozen=True, eq=False)
class Outcome:
    settings: dict[str, Any]  # the resolved config
    validation: Record | None
    test: Record
    headline: str  # the portfolio that stands for the run: `combined`, or the algorithm's name
    objective: float  # NaN without a validation period
    yardstick: str = EQUAL_WEIGHT  # the portfolio that it is judged against
    facts: dict[str, Any] = field(default_factory=dict)  # further sections of metrics.json
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # each becomes NAME.csv; the index is not written
    notes: tuple[str, ...] = ()  # sentences for the terminal and the report
    asset_costs: np.ndarray | None = None  # as in `Inputs`. Without them, only their file's name tells runs apart
    factor_returns: pd.DataFrame | None = None  # by date, to regress the test returns on
