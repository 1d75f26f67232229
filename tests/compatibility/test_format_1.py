"""Run folders and a price cache that release 0.1.0 wrote still open, report, resume, evaluate and predict."""

import functools
import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from benchmarl_pm import InputError, evaluate, launch, predict
from benchmarl_pm.cli import main
from benchmarl_pm.core import configuration, defaults
from benchmarl_pm.pipeline.finished import FinishedRun
from benchmarl_pm.results.folder import RunFolder, read_identity, read_settings
from benchmarl_pm.results.run import Run
from tests.compatibility.write_format_1 import MARKET, RUNS, YAHOO
from tests.making import weights

FIRST_SEAM = pd.Timestamp("2015-01-30")  # the close at which the rolling run's second window takes over


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


def moved(release, name):
    """The hierarchy names the run that advises it, which is no longer where it was."""
    return [f"algorithm.policy.run='{release}/direct'"] if name == "hierarchy" else []


def assert_same_weights(found, expected, tolerance):
    """The release opened each rolling window at equal weights. Holdings now carry over, and agents observe them."""
    now, then = weights(found), weights(expected)
    if expected.name == "rolling":
        differs = (now - then).abs().max(axis=1).loc["combined"] > tolerance
        assert differs.idxmax() == FIRST_SEAM
        dates = now.index.get_level_values("date")
        unchanged = (dates < FIRST_SEAM) | (now.index.get_level_values("portfolio") == "equal_weight")
        now, then = now[unchanged], then[unchanged]
    pd.testing.assert_frame_equal(now, then, atol=tolerance, rtol=0)


def test_they_open_and_are_compared(release, tmp_path):
    for name in RUNS:
        run = Run.open(release / name)
        assert all(len(run.table(table)) for table in run.metrics["tables"])
        growth = (1 + run.returns()[run.headline]).prod()
        assert growth - 1 == pytest.approx(run.metrics["test"][run.headline]["total_return"])
    main(["report", *(str(release / name) for name in RUNS), "--out", str(tmp_path)])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(algorithm in page for algorithm in ("ippo", "direct", "hierarchical"))


@pytest.mark.parametrize("name", RUNS)
def test_a_finished_run_is_reported_and_left_alone(release, name, capsys):
    before = (release / name / "metrics.json").read_bytes()
    main(["resume", str(release / name)])
    assert "Sharpe" in capsys.readouterr().out
    assert (release / name / "metrics.json").read_bytes() == before


@pytest.mark.parametrize("name", RUNS)
def test_an_interrupted_run_finishes_as_it_would_have(release, name, monkeypatch):
    # The release's direct learner followed the team's summed penalty. That apart, nothing may differ.
    monkeypatch.setattr("benchmarl_pm.env.game.own_likeness", lambda measure, weights: measure(weights))
    main(["resume", str(release / f"{name}_interrupted")])
    resumed, whole = Run.open(release / f"{name}_interrupted"), Run.open(release / name)
    if name != "hierarchy":
        assert resumed.metrics["training"]["frames"] == whole.metrics["training"]["frames"]
        first = [run.table("learning_curve")["train_reward"][0] for run in (resumed, whole)]
        assert first[0] == first[1]  # from the checkpoint
    if name != "stock":  # which goes on with other episodes
        assert_same_weights(resumed.folder, whole.folder, 1e-9 if name == "hierarchy" else 1e-4)


@pytest.mark.parametrize("name", RUNS)
def test_an_evaluation_trades_as_the_run_did(release, name, no_reports, tmp_path):
    evaluate(release / name, *moved(release, name), out=tmp_path)
    assert_same_weights(tmp_path, release / name, 1e-6)


@pytest.mark.parametrize("name", RUNS)
def test_a_prediction_is_the_release_s(release, name):
    expected, date = json.loads((release / "predictions.json").read_text())[name], "2015-03-31"
    if name == "rolling":  # which is the same only up to its first seam
        date = "2015-01-29"
        expected = weights(release / name, "combined").loc[date].to_dict()
    found = predict(release / name, *moved(release, name), date=date)
    assert found.weights.to_dict() == pytest.approx(expected, abs=1e-6)


def test_the_price_cache_serves_without_a_network(release, tmp_path, monkeypatch):
    monkeypatch.setattr("yfinance.Ticker", None)
    found = launch(*YAHOO.split(), f"data.cache='{release}/cache'", folder=tmp_path)
    assert found["test"] == Run.open(release / "yahoo").metrics["test"]


@pytest.mark.parametrize("name", ["stock", "rolling"])
def test_its_command_finds_it_finished(release, name):
    stored = Run.open(release / name).metrics
    assert launch(*f"{MARKET} {RUNS[name]}".split(), folder=release / name)["training"] == stored["training"]


def test_keys_that_are_added_later_take_their_defaults(release, tmp_path, monkeypatch):
    conf = shutil.copytree(configuration.CONF, tmp_path / "conf")
    for file, line in ("task/base.yaml", "novelty: {size: 3}"), ("data/synthetic.yaml", "novelty: ${seed}"):
        (conf / file).write_text(f"{(conf / file).read_text()}\n{line}\n")
    monkeypatch.setattr(configuration, "CONF", conf)
    monkeypatch.setattr(defaults, "_composed", functools.cache(defaults._composed.__wrapped__))
    folder = release / "stock"
    settings, identity = read_settings(folder), read_identity(folder)
    assert (settings["task"]["novelty"], settings["data"]["novelty"]) == ({"size": 3}, 0)
    RunFolder(folder, settings, identity["data"], "run").require_free()
    settings["task"]["novelty"]["size"] = 4
    with pytest.raises(InputError, match=r"task\.novelty\.size was 3"):
        RunFolder(folder, settings, identity["data"], "run").require_free()


@pytest.mark.parametrize(("name", "last"), [("direct", "2014-09-30"), ("rolling", "2014-10-31")])
def test_an_evaluation_cannot_validate_on_its_training_dates(release, name, last, tmp_path):
    moved_periods = "task.train=[2014-01-01,2014-06-30]", f"task.validation=[{last},2014-12-31]"
    with pytest.raises(InputError, match=f"trained on dates up to {last}"):
        evaluate(release / name, *moved_periods, out=tmp_path)


def test_an_old_evaluation_that_moved_its_periods_may_have_trained_on_any_date_that_it_saw(release):
    settings = read_settings(release / "direct")
    settings["task"] |= {"train": ["2014-01-01", "2014-03-31"], "validation": ["2014-04-01", "2014-06-30"]}
    assert str(FinishedRun(release / "direct", settings).stages.trained_until) == "2014-12-31"
