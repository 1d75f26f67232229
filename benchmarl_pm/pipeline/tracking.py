"""One W&B run for one job, whatever the algorithm."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarl_pm.errors import RunError
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.results.folder import flatten


def is_tracked(plan: Plan) -> bool:
    asked = plan.options.wandb.enabled or "wandb" in (plan.options.experiment or {}).get("loggers", ())
    return asked or "WANDB_SWEEP_ID" in os.environ


@contextmanager
def tracked(plan: Plan, folder: Path) -> Iterator[Any]:
    """The open W&B run, or None if the plan has no use for one. W&B is not even imported then."""
    if not is_tracked(plan):
        yield None
        return
    import wandb

    experiment = plan.options.experiment or {}
    # An agent chooses the project and locks the swept keys, so the settings go under a key of their own.
    project = None if "WANDB_SWEEP_ID" in os.environ else experiment.get("project_name", plan.options.wandb.project)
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


def log_results(run: Any, metrics: dict[str, Any], folder: Path) -> None:
    import wandb
    from PIL import Image

    from benchmarl_pm.results.report import figures_of

    sections = {key: metrics.get(key) for key in ("objective", "validation", "test", "diversity", "training")}
    figures = {f"figures/{name}": wandb.Image(Image.open(io.BytesIO(png))) for name, png in figures_of(folder).items()}
    run.log({key: value for key, value in flatten(sections, "/").items() if value is not None} | figures)
    run.summary["synthetic"] = metrics["data"]["source"] == "synthetic"
