"""`update`: the weekly job."""

import json
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from benchmarl_pm import InputError, predict, update
from benchmarl_pm.cli import main
from benchmarl_pm.market import Market
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.market.sessions import open_days
from benchmarl_pm.pipeline.finished import FinishedRun
from benchmarl_pm.pipeline.prediction import plan_at
from benchmarl_pm.pipeline.windows import windows_due
from benchmarl_pm.results.run import Run
from benchmarl_pm.training.experiment import PortfolioExperiment
from tests.making import SHORT, launch_bare, weights
from tests.market.cases import closes

pytestmark = pytest.mark.usefixtures("no_reports")

PRICES = closes(list("ABC"), pd.bdate_range("2013-01-01", "2014-03-14"))
WORDS = (
    *SHORT,
    *("task.n_agents=1", "algorithm=direct", "task.rebalance=weekly", "task.history_days=120", "task.cost_bps=5"),
    *("protocol=expanding", "protocol.validation_months=1", "protocol.test_months=1"),
    *("task.train=[2013-05-01,2013-11-30]", "task.validation=[2013-12-01,2013-12-31]"),
)


def launched(root, name, last, *words):
    launch_bare(*WORDS, f"task.test=[2014-01-01,{last}]", *words, prices=root / "prices.csv", folder=root / name)
    return root / name


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("update")
    PRICES.to_csv(root / "prices.csv")
    launched(root, "run", "2014-01-17")
    launched(root, "fresh", "2014-03-14")
    return root


@pytest.fixture(autouse=True)
def the_day_after_the_last_close(monkeypatch):
    monkeypatch.setattr("benchmarl_pm.market.sessions.now", lambda zone: pd.Timestamp("2014-03-15 09:00"))


@pytest.fixture
def trained(monkeypatch):
    """The folders in which any training takes place."""
    names, loop = [], PortfolioExperiment._collection_loop
    monkeypatch.setattr(PortfolioExperiment, "_collection_loop", lambda e: names.append(e.folder_name.name) or loop(e))
    return names


def test_updates_train_each_window_once_and_give_a_fresh_run(root, trained):
    assert "update" in " ".join(predict(root / "run").notes)
    files = {path: path.read_bytes() for path in (root / "run").rglob("*") if path.is_file()}
    # January's last close already trades for February, whose policy no run that ends then would have.
    january = update(root / "run", date="2014-01-31")
    assert trained == ["window_1_seed_0"]
    assert list(january.weights) == list(weights(root / "fresh", "combined").loc["2014-01-31"])

    march = update(root / "run")
    assert trained == ["window_1_seed_0", "window_2_seed_0"]
    assert march.folder.parent == root / "run_updates"
    assert "update" not in " ".join(march.notes)
    for name in "run.json", "weights.csv", "returns.csv", "windows.csv":
        assert (march.folder / name).read_bytes() == (root / "fresh" / name).read_bytes()
    assert Run.open(march.folder).metrics["statistics"] == Run.open(root / "fresh").metrics["statistics"]
    assert files == {path: path.read_bytes() for path in files}


def test_a_window_is_due_before_a_holiday_that_ends_the_last_one(root):
    sessions = open_days("XNYS", date(2012, 1, 1), date(2013, 3, 28))  # the 29th was Good Friday
    run = FinishedRun.open(root / "run")
    periods = {"train": ["2012-08-01", "2013-01-31"], "validation": ["2013-02-01", "2013-02-28"]}
    settings = run.settings | {"task": run.settings["task"] | periods | {"test": ["2013-03-01", "2013-03-28"]}}

    def plan_of(dates):
        return plan_at(
            None, run, settings, Inputs.of(Market(dates, ("A",), closes(["A"], dates).to_numpy(), 252, "files"))
        )

    plan = plan_of(sessions)
    assert windows_due(plan)[-1].test.first == date(2013, 4, 1)
    assert plan.market.last_close_before(date(2013, 4, 1)) == len(sessions) - 1
    another_exchange = pd.bdate_range(sessions[0], sessions[-1])
    assert windows_due(plan_of(another_exchange))[-1].test.first == date(2013, 3, 1)


def test_only_the_windows_that_saw_a_revision_are_trained_again(root, trained, tmp_path):
    revised = PRICES * 0.98  # for a later dividend
    revised.loc["2014-02-10", "A"] *= 1.01
    revised.to_csv(tmp_path / "revised.csv")
    update(root / "fresh", f"data.path='{tmp_path}/revised.csv'", out=tmp_path / "new")
    assert trained == ["window_2_seed_0"]


def test_exit_codes_tell_orders_from_nothing_to_do_and_bad_data(root, tmp_path, capsys):
    launch_bare("algorithm=hrp", "task.rebalance=weekly", "task.train=null", "task.validation=null",
        "task.test=[2014-01-01,2014-01-31]", prices=root / "prices.csv", folder=tmp_path / "run")  # fmt: skip
    (tmp_path / "mine.csv").write_text("ticker,shares\nA,1000\n")
    words = ["update", str(tmp_path / "run"), "--format", "json", "--holdings"]
    capsys.readouterr()
    main([*words, str(tmp_path / "mine.csv"), "--save", str(tmp_path / "after.csv")])
    found = json.loads(capsys.readouterr().out)
    assert found["order_shares"]["A"] < 0 < found["order_shares"]["B"]
    assert Run.open(found["run"]).terms["test"]["last"] == "2014-03-14"

    PRICES.assign(B=PRICES["B"][:"2014-03-12"]).to_csv(tmp_path / "stale.csv")
    PRICES[:"2014-03-13"].to_csv(tmp_path / "short.csv")
    cases = [
        ["after.csv"],
        ["absent.csv"],
        *(["mine.csv", f"data.path='{tmp_path}/{n}.csv'"] for n in ("stale", "short")),
    ]
    for (holdings, *more), code in zip(cases, (3, 4, 4, 4), strict=True):
        with pytest.raises(SystemExit) as stop:
            main([*words, str(tmp_path / holdings), *more])
        assert stop.value.code == code
    assert list((tmp_path / "run_updates").iterdir()) == [Path(found["run"])]
    with pytest.raises(InputError, match=r"task\.cost_bps would make it another run"):
        update(tmp_path / "run", "task.cost_bps=1")
