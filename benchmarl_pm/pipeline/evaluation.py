"""`benchmarl-pm evaluate`: a finished run on other dates, costs or data."""

from functools import partial
from pathlib import Path

from benchmarl_pm.core.configuration import Settings, new_folder
from benchmarl_pm.core.schema import parse
from benchmarl_pm.env.inputs import Inputs
from benchmarl_pm.market import Period
from benchmarl_pm.pipeline.contender import Contender, Trades
from benchmarl_pm.pipeline.job import Metrics, carry_out, run
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.pipeline.revision import finished_settings, revised, same_series
from benchmarl_pm.results.folder import read_identity
from benchmarl_pm.results.run import Run


def evaluate(
    folder: str | Path, *overrides: str, out: str | Path | None = None, config_dir: Path | None = None
) -> Metrics:
    """Test the run in `folder` under `overrides`, into the new folder `out`. Returns its metrics.json."""
    folder, out = Path(folder), Path(out or new_folder())
    old = finished_settings(folder)
    new = revised(old, list(overrides), config_dir)
    kept = Inputs.open(folder) if same_series(old, new) and _test(new).last <= _test(old).last else None
    if "experiment" not in old:
        return run(new, out, kept)

    from benchmarl_pm.pipeline.reuse import dated_policy, in_trained_order, team_for  # imports torch

    policy = dated_policy(folder, old)
    policy.require_unseen(_test(new).first, "task.test")
    policy.require_untrained(parse(Period, new["task"]["validation"], "task.validation").first, "task.validation")
    plan = Plan.of(in_trained_order(new, policy), kept)
    plan.arena.bars("validation")
    team = team_for(policy, plan, plan.arena.bars("test"))
    training = Run.open(folder).metrics["training"]
    note = f"The policy comes from another run, which trained or selected it on dates up to {policy.seen_until}."

    def prepare(out: Path) -> tuple[Contender, Trades]:
        policy.save(out)
        return partial(team.trade, policy), Trades({}, {"training": training}, notes=(note,))

    source = read_identity(folder)
    return carry_out(plan, out, lambda: prepare, origin=f"evaluation of {source['settings']} on {source['data']}")


def _test(settings: Settings) -> Period:
    return parse(Period, settings["task"]["test"], "task.test")
