"""`benchmarl-pm study`: check a study, finish its runs, and draw its page."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.results.publishing import publish
from benchmarl_pm.results.run import REPORT, Run
from benchmarl_pm.studies.cases import Case, planned
from benchmarl_pm.studies.definition import find_study, read_study
from benchmarl_pm.studies.exhibits import check_exhibits
from benchmarl_pm.studies.presentation import presentation
from benchmarl_pm.sweeps.grid import run_grid
from benchmarl_pm.sweeps.launching import parsed


def run_study(
    name: str, overrides: list[str], out: Path | None = None, small: bool = False, config_dir: Path | None = None
) -> Path:
    """Run the study `name`, or what is left of it, and return the folder that holds its page, tables and figures."""
    path = find_study(name, config_dir)
    out = out or Path("runs") / f"{path.stem}{'_small' * small}"
    launcher = [word for word, found in zip(overrides, parsed(overrides), strict=True) if found.is_hydra_override()]
    changes = [word for word in overrides if word not in launcher]
    try:
        study = read_study(path)
        check_exhibits(study)
        cases = planned(study, changes, small, config_dir)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    folders = _finish(cases, launcher, out / "runs", config_dir)
    command = shlex.join(["benchmarl-pm", "study", name, *changes, *["--small"] * small])
    publish(presentation(study, {case: Run.open(folders[case]) for case in cases}, command), out)
    print(f"Report: {out / REPORT}")
    return out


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
