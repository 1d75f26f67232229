"""A strategy through the validation and test periods, beside its rivals, into everything that a run has to say."""

from collections.abc import Sequence

import numpy as np

from benchmarl_pm.env.rewards import mean_differential_sharpe
from benchmarl_pm.market import Period
from benchmarl_pm.market.bars import stamp
from benchmarl_pm.pipeline.plan import Plan, learns
from benchmarl_pm.pipeline.rate_check import rate_notes
from benchmarl_pm.pipeline.unused_settings import unused_notes
from benchmarl_pm.portfolio import Findings, Ledger, Record, Strategy
from benchmarl_pm.portfolio.backtest import side_by_side
from benchmarl_pm.portfolio.record import EQUAL_WEIGHT
from benchmarl_pm.portfolio.team import COMBINED, is_agent
from benchmarl_pm.results.evidence import has_sharpe
from benchmarl_pm.results.outcome import Outcome
from benchmarl_pm.results.wording import FORESIGHT


def queries(plan: Plan) -> list[str]:
    """The notes that the user should see before waiting for the run."""
    return [*unused_notes(plan.settings), *rate_notes(plan.market)]


def judged_periods(plan: Plan) -> dict[str, range]:
    universe = plan.task.universe
    periods: dict[str, Period | None] = {"validation": universe.validation, "test": universe.test}
    return {name: plan.market.bars(period, f"task.{name}") for name, period in periods.items() if period}


def require_tradable(plan: Plan, strategies: Sequence[Strategy]) -> None:
    """Refuse too little history, or a mandate that cannot be met, before anything is trained or written."""
    _ = plan.factor_returns  # which refuses those that the report could not use
    for bars in judged_periods(plan).values():
        plan.market.require_history(bars, max(strategy.history for strategy in strategies))
        plan.loaded.simulator.require_feasible(bars)


def walk_forward(plan: Plan, strategies: Sequence[Strategy], bars: range) -> list[dict[str, Ledger]]:
    """The ledgers of each strategy, which is refitted at the start of each of the protocol's windows."""
    refits = plan.protocol.refits(plan.task.universe, plan.market, bars)
    return side_by_side(strategies, plan.loaded.simulator, bars, refits)


def record_of(plan: Plan, ledgers: dict[str, Ledger], bars: range) -> Record:
    return Record(plan.market, bars, ledgers, COMBINED in ledgers and plan.task.rules.bids_for_cash)


def outcome_of(plan: Plan, strategy: Strategy, rivals: Sequence[Strategy], training: Findings) -> Outcome:
    records, findings = {}, Findings()
    for period, bars in judged_periods(plan).items():
        own, *others = walk_forward(plan, [strategy, *rivals], bars)
        ledgers = {name: own[name] for name in strategy.reported}
        ledgers |= {rival.headline: traded[rival.headline] for rival, traded in zip(rivals, others, strict=True)}
        findings = strategy.findings(own)  # those of the test, which comes last, are kept
        for rival, traded in zip(rivals, others, strict=True):
            findings |= Findings(notes=rival.findings(traded).notes)
        records[period] = record_of(plan, ledgers, bars)

    validation, test = records.get("validation"), records["test"]
    foresight = FORESIGHT if learns(plan.settings) and plan.task.rules.foresight else None
    caveats = Findings(
        notes=(*filter(None, [plan.task.universe.caveat, foresight]), *plan.market.notes, *queries(plan))
    )
    findings = caveats | training | findings | _events(test, strategy.headline)
    return Outcome(
        settings=plan.settings,
        validation=validation,
        test=test,
        headline=strategy.headline,
        yardstick=rivals[0].headline if rivals else EQUAL_WEIGHT,
        objective=objective_of(plan, validation, strategy.headline) if validation else np.nan,
        asset_costs=plan.loaded.inputs.asset_costs,
        factor_returns=plan.factor_returns,
        facts=findings.facts,
        tables=findings.tables,
        notes=findings.notes,
    )


def objective_of(plan: Plan, record: Record, headline: str) -> float:
    """The figure that selects among runs and seeds."""
    objective: str = plan.options.objective
    if objective == "auto":
        objective = "dsr" if headline == COMBINED else "sharpe"
    if objective not in ("cagr", "total_return", "max_drawdown") and not has_sharpe(record.ledgers[headline]):
        return np.nan
    if objective != "dsr":
        return record.metrics()[headline][objective]
    books = [name for name in record.ledgers if is_agent(name)] or [headline]
    if any(record.ledgers[name].ruin is not None for name in books):
        return np.nan  # after a run of losses, the differential Sharpe ratio even rewards a ruin
    net = np.column_stack([record.ledgers[name].net for name in books])
    return mean_differential_sharpe(net, record.market, record.bars, plan.task.rules.dsr_bars)


def _events(test: Record, headline: str) -> Findings:
    """Targets that the mandate moved, books that were ruined, and a strategy that was slow to start."""
    dates, ledgers = test.market.dates[test.rows], test.ledgers
    moves = {name: int(ledger.moved.sum()) for name, ledger in ledgers.items()}
    ruined = {name: stamp(dates[ledger.ruin]) for name, ledger in ledgers.items() if ledger.ruin is not None}
    notes = [
        f"{name} was ruined on {day}: it lost all its wealth, and holds nothing after." for name, day in ruined.items()
    ]
    for name in filter(moves.get, moves):
        notes.append(
            f"{moves[name]:,} of {name}'s {ledgers[name].ordered.sum():,} targets lay outside "
            f"{' or '.join(ledgers[name].broken) or 'the assets that could be bought'}, and were moved inside."
        )
    ordered = ledgers[headline].ordered
    if not ordered[0]:
        until = (
            f"until {stamp(test.market.dates[test.bars.start - 1 + ordered.argmax()])}" if ordered.any() else "at all"
        )
        notes.append(f"{headline} gave no targets {until}, and so kept the equal weights that the period opens with.")
    return Findings({"mandate": {"moves": moves}, "ruined": ruined}, notes=tuple(notes))
