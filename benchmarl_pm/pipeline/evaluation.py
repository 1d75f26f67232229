"""`benchmarl-pm evaluate`: a finished run on other dates, costs or data."""

from pathlib import Path

from benchmarl_pm.core.configuration import new_folder
from benchmarl_pm.env.loaded_task import settled
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.pipeline.finished import FinishedRun, universe_of
from benchmarl_pm.pipeline.job import Metrics, carry_out
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.results.folder import read_identity


def evaluate(
    folder: str | Path, *overrides: str, out: str | Path | None = None, config_dir: Path | None = None
) -> Metrics:
    """Test the finished run in `folder` again, under `overrides` such as `"task.cost_bps=10"`.

    The result is a new run folder, `out` or one under `runs/`. Returns the content of its metrics.json.
    """
    run = FinishedRun.open(folder)
    settings, quotes = run.revised(list(overrides), config_dir), None
    if "auto" in (settings["task"][key] for key in ("train", "validation", "test", "history_days")):
        settings, quotes = settled(settings)
    universe, origin = universe_of(settings), "run"
    if run.stages is not None:
        run.stages.require_unseen(universe.test.first, "task.test")
        run.stages.require_untrained((universe.validation or universe.test).first, "task.validation")
        origin = "evaluation of {settings} on {data}".format_map(read_identity(run.folder))
    reaches = run.has_series_of(settings) and universe.test.last <= universe_of(run.settings).test.last
    plan = Plan.of(settings, Inputs.open(run.folder) if reaches else None, quotes=quotes)
    return carry_out(plan, Path(out or new_folder()), lambda: run.strategy(plan), origin)
