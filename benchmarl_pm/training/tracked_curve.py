"""A training's learning curve in a W&B run. This module imports neither torch nor W&B."""

import math
from collections.abc import Iterable, Mapping
from typing import Any


class TrackedCurve:
    """Sends only the batches that `run` lacks, so that a resumed training draws one line.

    `label` tells apart the trainings of one run.
    """

    def __init__(self, run: Any, label: str = "") -> None:
        self.run, self.section = run, f"learning_curve/{label}".rstrip("/")
        axis = f"{self.section}/frames"
        run.define_metric(f"{self.section}/*", step_metric=axis)
        self.frames_sent = run.summary.get(axis, 0)

    def catch_up(self, rows: Iterable[Mapping[Any, float]]) -> None:
        """Send batches that were trained on before `run` was opened."""
        if self.run.offline and self.run.settings.resume:
            return  # its earlier parts hold them, though its summary does not say so
        for row in rows:
            self.send(row, commit=True)

    def send(self, row: Mapping[Any, float], commit: bool = False) -> None:
        """Until W&B's step is committed, a row may be sent again with more columns."""
        if row["frames"] >= self.frames_sent:  # the last that it has may have been cut short
            known = {f"{self.section}/{column}": value for column, value in row.items() if not math.isnan(value)}
            self.run.log(known, commit=commit)
