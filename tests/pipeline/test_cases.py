"""Made-up files that once gave a wrong figure under default settings, each with its right answer."""

from pathlib import Path

import pytest

from benchmarl_pm import InputError
from tests.making import launch_bare, weights

CASES = Path(__file__).parent.parent / "cases"
DAILY = "task.train=[2023-01-02,2023-06-30] task.validation=[2023-07-01,2023-12-31] task.test=[2024-01-01,2024-06-28]"
MONTHLY = "task.train=[2014-01-01,2018-12-31] task.validation=[2019-01-01,2019-12-31] task.test=[2020-01-01,2024-12-31]"
SIX_DAYS = (
    "task.train=[2021-01-01,2021-12-31] task.validation=[2022-01-01,2022-12-31] task.test=[2023-01-01,2024-12-30]"
)
EQUAL = "algorithm=equal_weight"


@pytest.fixture
def run(tmp_path):
    def run(file, settings=""):
        words = f"task=stocks algorithm=hrp data=files {DAILY} {settings}".split()
        found = launch_bare(*words, f"data.path='{CASES / file}'", folder=tmp_path)
        return (
            found["terms"] | found["test"][found["headline"]] | found["test"] | {"bars": found["terms"]["test"]["bars"]}
        )

    return run


@pytest.mark.parametrize(
    ("file", "settings", "expected"),
    [
        ("clean.csv", EQUAL, {"total_return": "-0.150", "sharpe": "-2.52"}),
        ("stray_sunday.csv", f"{EQUAL} task.rebalance=monthly", {"total_return": "-0.151"}),
        ("flat_after_takeover.csv", "", {"total_return": "0.0404"}),
        ("preclose.csv", EQUAL, {"total_return": "-0.104"}),
        ("crsp_one.csv", "", {"total_return": "-0.104"}),
        ("crsp_permno.csv", "", {"total_return": "0.0419"}),
        ("crsp_rename.csv", "", {"total_return": "0.0419"}),
        ("monthstart", f"{MONTHLY} {EQUAL} task.benchmark=IDX", {"information_ratio": "-0.16"}),
        ("monthend", f"{MONTHLY} {EQUAL}", {"bars": "60", "total_return": "2.03", "sharpe": "1.77"}),
        ("monthly_last.csv", f"{MONTHLY} task.test=[2020-01-01,2024-11-30] algorithm.lookback=36", {"bars": "59"}),
        ("sun_to_fri.csv", SIX_DAYS, {"bars_per_year": "313", "cagr": "0.1067"}),
    ],
)
def test_the_figures_are_right(run, file, settings, expected):
    found = run(file, settings)
    assert {name: f"{found[name]:.{len(figure.partition('.')[2])}f}" for name, figure in expected.items()} == expected


@pytest.mark.parametrize(
    ("file", "settings", "message"),
    [
        ("split_3to2.csv", "", "BBB .* 3:2 split"),
        ("split_4to1.csv", "", "CCC .* 4:1 split"),
        ("benchmark_split.csv", "task.benchmark=IDX", "IDX .* 4:1 split"),
        ("daily_then_weekly.csv", "", "has daily bars, but near 2023-12-29 they are weekly"),
        ("hole.csv", "", "15 weeks are missing"),
        ("cut_off.csv", "", "line 544"),
    ],
)
def test_the_cause_is_named(run, file, settings, message):
    with pytest.raises(InputError, match=message):
        run(file, settings)


def test_a_bankrupt_holding_is_lost(run, tmp_path):
    run("bankrupt.csv", f"{EQUAL} task.cost_bps=0 task.rebalance=daily")
    day = next(line for line in (tmp_path / "returns.csv").read_text().splitlines() if line.startswith("2024-03-13"))
    assert float(day.split(",")[1]) == pytest.approx(-0.25, abs=0.01)
    assert weights(tmp_path, "equal_weight").loc["2024-03-13":, "CCC"].max() == 0


@pytest.mark.parametrize("algorithm", ["hrp", "risk_parity", "min_variance", "max_sharpe", "hierarchical"])
def test_a_suspended_stock_is_no_safe_haven(run, algorithm, tmp_path):
    run("long_halt.csv", f"algorithm={algorithm}")
    held = weights(tmp_path, algorithm)["DDD"]
    assert held["2024-01-05"] <= 0.19
    assert algorithm in ("max_sharpe", "hierarchical") or held.max() < 0.5
