"""One W&B run for one job, whatever the algorithm."""

import hashlib
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarl_pm.core import storage
from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.errors import RunError
from benchmarl_pm.pipeline.plan import Plan, learns
from benchmarl_pm.results.folder import CONFIG, IDENTITY, MODULES, flatten, read_mapping
from benchmarl_pm.results.run import METRICS, Run
from benchmarl_pm.training.tracked_curve import TrackedCurve

OPENED = "wandb/run.json"  # the id, project and entity of the folder's W&B run
LOGGED = "wandb/logged"  # holds the id of the W&B run that has the folder's results

_POLICY = "policy.pt"
# What `load_policy` needs to trade other prices. The run's own prices are never uploaded.
_POLICY_FILES = (_POLICY, CONFIG, IDENTITY, METRICS, MODULES)
_LONGEST_TAG = 64


def is_tracked(plan: Plan) -> bool:
    asked = plan.options.wandb.enabled or "wandb" in (plan.options.experiment or {}).get("loggers", ())
    return asked or _under_agent()


def still_tracked(settings: Settings, folder: Path) -> Settings:
    """A folder's stored settings, with W&B on if an agent or a later command has opened a run for it."""
    if not (folder / OPENED).exists():
        return settings
    return settings | {"wandb": settings["wandb"] | {"enabled": True}}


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
    options |= _labels(plan) | experiment.get("wandb_extra_kwargs", {})
    if is_continued := (folder / OPENED).exists() and not _under_agent():  # each of an agent's trials is a new run
        options |= read_mapping(folder / OPENED) | {"resume": "allow"}
    if options.pop("offline", False):  # TorchRL's spelling
        options["mode"] = "offline"
    try:
        run = wandb.init(**options)
    except wandb.Error as error:
        afresh = f". To log to a new W&B run, delete {folder / OPENED}" * is_continued
        raise RunError(f"W&B cannot start: {error}\nRun `wandb login`, or set WANDB_MODE=offline{afresh}") from None
    with run:
        if not run.disabled:
            address = {"id": run.id, "project": run.project, "entity": run.entity}
            storage.write(folder / OPENED, json.dumps({key: value for key, value in address.items() if value}))
        yield run
    storage.write(folder / LOGGED, run.id)


def _labels(plan: Plan) -> dict[str, Any]:
    """The W&B run's name, group and tags. The settings win over W&B's own variables, and those over our defaults."""
    asked, settings = plan.options.wandb, plan.settings
    algorithm, task = settings["algorithm"]["name"], plan.task.name
    experiment = f"{algorithm}-{task}-{_digest_of_seeds(plan)}"
    facts = {"algorithm": algorithm, "task": task, "data": settings["data"]["source"]}
    if learns(settings):
        facts |= {"model": settings["model"]["name"], "diversity": settings["diversity"]["measure"]}
    own_tags = [f"{key}={value}"[:_LONGEST_TAG] for key, value in facts.items()]
    inherited_tags = filter(None, os.environ.get("WANDB_TAGS", "").split(","))
    return {
        "name": asked.name or os.environ.get("WANDB_NAME") or f"{experiment}-seed{plan.options.seed}",
        "group": asked.group or os.environ.get("WANDB_RUN_GROUP") or experiment,
        "tags": list(dict.fromkeys([*own_tags, *inherited_tags, *asked.tags])),
    }


def _digest_of_seeds(plan: Plan) -> str:
    """The same for runs that differ only in their seed, which are those that W&B should average."""
    from benchmarl_pm.results.pooling import INCIDENTAL

    flat = flatten(plan.settings)
    telling = {key: value for key, value in flat.items() if key != "seed" and not key.startswith(INCIDENTAL)}
    described = json.dumps([telling, plan.loaded.inputs.content_hash], sort_keys=True, default=str)
    return hashlib.sha256(described.encode()).hexdigest()[:8]


def log_finished(plan: Plan, folder: Path) -> None:
    """Send a finished run to W&B if it never got there, or if an agent's trial is waiting for it."""
    if is_tracked(plan) and (_under_agent() or not (folder / LOGGED).exists()):
        with tracked(plan, folder) as run:
            if (finished := Run.open(folder)).has("learning_curve"):
                _log_learning(run, finished.table("learning_curve"))
            log_results(run, folder)


def training_name(window: int, seed: int) -> str:
    """Of one of a run's several trainings: its folder, and its curves in W&B."""
    return f"window_{window}_seed_{seed}"


def _log_learning(run: Any, table: pd.DataFrame) -> None:
    if "window" not in table:
        TrackedCurve(run).catch_up(table.to_dict("records"))
        return
    for (window, seed), training in table.groupby(["window", "seed"]):
        rows = training.drop(columns=["window", "seed"]).to_dict("records")
        TrackedCurve(run, training_name(window, seed)).catch_up(rows)


def log_results(run: Any, folder: Path) -> None:
    import wandb
    from PIL import Image

    from benchmarl_pm.results.report import figures_of

    finished = Run.open(folder)
    metrics = finished.metrics
    if finished.has_validation:
        _log_wealth(run, finished.returns("validation"))
    sections = {key: metrics.get(key) for key in ("objective", "validation", "test", "diversity", "training")}
    figures = {f"figures/{name}": wandb.Image(Image.open(io.BytesIO(png))) for name, png in figures_of(folder).items()}
    run.log({key: value for key, value in flatten(sections, "/").items() if value is not None} | figures)
    run.summary["objective"] = metrics["objective"]  # if undefined, in place of the last one from training
    run.summary["synthetic"] = metrics["data"]["source"] == "synthetic"
    if (folder / _POLICY).exists():
        policy = wandb.Artifact(f"policy-{run.id}", "model", metadata={"objective": metrics["objective"]})
        for name in _POLICY_FILES:
            if (folder / name).exists():
                policy.add_file(str(folder / name))
        run.log_artifact(policy)


def _log_wealth(run: Any, returns: pd.DataFrame) -> None:
    run.define_metric("validation_wealth/*", step_metric="validation_wealth/bar")
    wealth = (1 + returns).cumprod().assign(bar=range(1, len(returns) + 1))
    for row in wealth.to_dict("records"):
        run.log({f"validation_wealth/{name}": value for name, value in row.items() if pd.notna(value)})
