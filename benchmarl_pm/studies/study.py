"""`benchmarl-pm study`: check a study, finish its runs, and draw its page."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.results import marl_eval
from benchmarl_pm.results.publishing import publish
from benchmarl_pm.results.run import REPORT, Run
from benchmarl_pm.spreadsheet import csv_text
from benchmarl_pm.studies.cases import Case, for_newcomer, planned
from benchmarl_pm.studies.changes import is_for_launcher
from benchmarl_pm.studies.definition import Study, find_study, read_study
from benchmarl_pm.studies.exhibits import check_exhibits
from benchmarl_pm.studies.presentation import presentation
from benchmarl_pm.studies.published import SCORES, Published, scores_of
from benchmarl_pm.sweeps.grid import run_grid


def run_study(
    name: str,
    overrides: list[str],
    out: Path | None = None,
    small: bool = False,
    config_dir: Path | None = None,
    new: str | None = None,
) -> Path:
    """Run the study `name`, or what is left of it, and return the folder that holds its page, tables and figures.

    With `new`, run only the algorithm that `overrides` describe, and show it by that name beside the published scores.
    """
    path = find_study(name, config_dir)
    suffix = re.sub(r"[^\w.-]+", "_", f"_{new}") if new else ""
    out = out or Path("runs") / f"{path.stem}{suffix}{'_small' * small}"
    launcher = [word for word in overrides if is_for_launcher(word)]
    changes = [word for word in overrides if word not in launcher]
    command = shlex.join(
        ["benchmarl-pm", "study", name, *changes, *["--small"] * small, *["--new", new or ""] * bool(new)]
    )
    published = None
    try:
        study = read_study(path)
        check_exhibits(study)
        if new:
            published = _published(study, path, new, small)
            study, changes = for_newcomer(study, new, changes, config_dir)
        cases = planned(study, changes, small, config_dir)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None

    folders = _finish(cases, launcher, out / "runs", config_dir)
    finished = {case: Run.open(folders[case]) for case in cases}
    page = presentation(study, finished, command, published and published.beside(cases))
    files = {marl_eval.FILE: marl_eval.marl_eval(finished.values())}
    if study.newcomer:
        files[SCORES] = csv_text(scores_of(study, finished))
    publish(page, out, files)
    print(f"Report: {out / REPORT}")
    return out


def _published(study: Study, path: Path, new: str, small: bool) -> Published:
    if not study.newcomer:
        raise InputError("--new needs a study with published scores, such as benchmark")
    if small:
        raise InputError("--small changes the dates and prices, so its results cannot be set beside others: drop --new")
    published = Published.read(path.with_suffix(".csv"), study.newcomer)
    if new in published.names:
        raise InputError(f"--new {new}: the published scores have that name already, so choose another")
    return published


def _finish(cases: Sequence[Case], launcher: list[str], out: Path, config_dir: Path | None) -> dict[Case, Path]:
    """Each case's run folder. Those that need another's folder go second."""
    folders: dict[Case, Path] = {}
    for stage in [case for case in cases if not case.needs], [case for case in cases if case.needs]:
        runs = [
            case.overrides({key: folders[case.source(group, cases)] for key, group in case.needs.items()})
            for case in stage
        ]
        if runs:
            folders |= zip(stage, run_grid(runs, launcher, out, config_dir), strict=True)
    return folders
