"""One W&B run for one job, whatever the algorithm."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarl_pm.core import storage
from benchmarl_pm.core.errors import RunError
from benchmarl_pm.pipeline.plan import Plan, learns
from benchmarl_pm.results.folder import flatten
from benchmarl_pm.results.run import Run

LOGGED = "wandb/logged"  # holds the id of the W&B run that has the folder's results


def is_tracked(plan: Plan) -> bool:
    asked = plan.options.wandb.enabled or "wandb" in (plan.options.experiment or {}).get("loggers", ())
    return asked or _under_agent()


def _under_agent() -> bool:
    return "WANDB_SWEEP_ID" in os.environ


@contextmanager
def tracked(plan: Plan, folder: Path) -> Iterator[Any]:
    """The open W&B run, or None if the plan has no use for one. W&B is not even imported then."""
    if not is_tracked(plan):
        yield None
        return
    import wandb

    experiment = plan.options.experiment or {}
    # An agent chooses the project and locks the swept keys, so the settings go under a key of their own.
    project = None if _under_agent() else experiment.get("project_name", plan.options.wandb.project)
    options: dict[str, Any] = {"project": project, "dir": folder, "config": {"settings": plan.settings}}
    options |= experiment.get("wandb_extra_kwargs", {})
    if options.pop("offline", False):  # TorchRL's spelling
        options["mode"] = "offline"
    try:
        run = wandb.init(**options)
    except wandb.Error as error:
        raise RunError(f"W&B cannot start: {error}\nRun `wandb login`, or set WANDB_MODE=offline") from None
    with run:
        yield run
    storage.write(folder / LOGGED, run.id)


def log_finished(plan: Plan, folder: Path) -> None:
    """Send a finished run to W&B if it never got there, or if an agent's trial is waiting for it."""
    if is_tracked(plan) and (_under_agent() or not (folder / LOGGED).exists()):
        with tracked(plan, folder) as run:
            if learns(plan.settings):
                _log_curves(run, "learning_curve", Run.open(folder).table("learning_curve"), "frames")
            log_results(run, folder)


def log_results(run: Any, folder: Path) -> None:
    import wandb
    from PIL import Image

    from benchmarl_pm.results.report import figures_of

    finished = Run.open(folder)
    metrics = finished.metrics
    if finished.has_validation:
        returns = finished.returns("validation")
        _log_curves(run, "validation_wealth", (1 + returns).cumprod().assign(bar=range(1, len(returns) + 1)), "bar")
    sections = {key: metrics.get(key) for key in ("objective", "validation", "test", "diversity", "training")}
    figures = {f"figures/{name}": wandb.Image(Image.open(io.BytesIO(png))) for name, png in figures_of(folder).items()}
    run.log({key: value for key, value in flatten(sections, "/").items() if value is not None} | figures)
    run.summary["objective"] = metrics["objective"]  # if undefined, in place of the last one from training
    run.summary["synthetic"] = metrics["data"]["source"] == "synthetic"


def _log_curves(run: Any, section: str, table: pd.DataFrame, axis: str) -> None:
    run.define_metric(f"{section}/*", step_metric=f"{section}/{axis}")
    for row in table.to_dict("records"):
        run.log({f"{section}/{name}": value for name, value in row.items() if pd.notna(value)})
