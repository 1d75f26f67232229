"""A finished learner's run as advice to the hierarchy, which itself knows nothing of training."""

from pathlib import Path

import numpy as np

from benchmarl_pm.core import integrity, storage
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.pipeline.plan import Plan

FILE, FORMAT = "advice.npz", 1


def advice_for(plan: Plan, folder: Path | None = None) -> np.ndarray | None:
    """The targets of the run named by `algorithm.policy.run` at each close; NaN until it may be used.

    A run that is resumed in `folder` finds them there, and does not need the other run.
    """
    source = plan.settings["algorithm"].get("policy", {}).get("run")
    if source is None:
        return None
    if folder is not None and (folder / FILE).exists():
        with integrity.reading(folder / FILE), np.load(folder / FILE) as stored:
            storage.check_format(stored["format"].item(), FORMAT, folder / FILE)
            return stored["advice"]

    from benchmarl_pm.pipeline.reuse import advise  # imports torch

    try:
        return advise(Path(source), plan)
    except InputError as error:
        raise InputError(f"algorithm.policy.run: {error}") from None


def save_advice(advice: np.ndarray | None, folder: Path) -> None:
    if advice is not None:
        with storage.atomic(folder / FILE) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, format=FORMAT, advice=advice)
