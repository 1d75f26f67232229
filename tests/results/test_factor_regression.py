"""The regression on the user's factors or on French's."""

import os

import numpy as np
import pandas as pd
import pytest

import benchmarl_pm as pm
from benchmarl_pm.pipeline.job import resume
from benchmarl_pm.portfolio.regression import least_squares
from benchmarl_pm.results import risk_tables, summary
from benchmarl_pm.results.run import Run
from tests.market import french_library
from tests.results.backtests import SIGNED, TEST, constant, prices

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
RETURNS = prices().pct_change().dropna()
FACTORS = pd.DataFrame({"Market": RETURNS.mean(axis=1), "Mom": RETURNS["A"] - RETURNS["B"]})


@pytest.fixture(scope="module")
def run():
    return constant({"A": 0.8, "C": -0.3}, *SIGNED, "task.cost_bps=5")


def row(table, portfolio):
    return table[table["portfolio"] == portfolio].set_index("term")


def test_it_is_statsmodels_s_with_newey_west_errors(run):
    from statsmodels.regression.linear_model import OLS  # which arch needs

    excess = run.returns()["custom"] - 0.5 * 1e-4  # a book that is half invested forgoes half of the bills' return
    design = FACTORS.loc[TEST[0] :].assign(alpha=1 / 252)[["alpha", "Market", "Mom"]]
    fit = OLS(excess, design).fit(cov_type="HAC", cov_kwds={"maxlags": 4, "use_correction": True}, use_t=True)
    found = row(run.regression(FACTORS.assign(RF=1e-4)), "custom")
    np.testing.assert_allclose(found[["estimate", "low", "high"]], np.column_stack([fit.params, fit.conf_int()]))
    assert found["r_squared"].iloc[0] == pytest.approx(fit.rsquared)
    assert found["explained"].sum() == pytest.approx(252 * excess.mean())
    pd.testing.assert_frame_equal(run.regression(100 * FACTORS), run.regression(FACTORS))


def test_a_short_sample_gets_student_s_wider_interval():
    from statsmodels.regression.linear_model import OLS

    returns, design = RETURNS["C"].iloc[:13], FACTORS.iloc[:13].assign(alpha=1)[["alpha", "Market", "Mom"]]
    fit = OLS(returns, design).fit(cov_type="HAC", cov_kwds={"maxlags": 2, "use_correction": True}, use_t=True)
    found = least_squares(returns.to_numpy(), FACTORS.iloc[:13].to_numpy())
    np.testing.assert_allclose(found.margins, fit.conf_int()[1] - fit.params, rtol=1e-4)


def test_monthly_factors_meet_whole_months_of_daily_bars(run):
    monthly = (1 + run.returns()[["custom"]]).resample("ME").prod().rename(columns={"custom": "Same"}) - 1
    short = pd.DataFrame({"Same": 0.02}, [pd.Timestamp("2020-02-29")])
    for factors in pd.concat([short, monthly]), monthly.to_period("M"):
        found = row(run.regression(factors), "custom")
        assert list(found["estimate"]) == pytest.approx([0, 1], abs=1e-12)
        assert found["periods"].iloc[0] == 12


def compounded(returns, rule):
    return (1 + returns).resample(rule).prod() - 1


def exact_periods(run, factors):
    """How many are used, given the run's own returns as the factor."""
    found = row(run.regression(factors), "custom")
    assert list(found["estimate"]) == pytest.approx([0, 1], abs=1e-12)
    return found["periods"].iloc[0]


def test_a_day_without_a_return_is_left_out_and_so_is_the_next_unless_it_is_surely_one_day_s(run):
    same = run.returns()["custom"]
    lacking, days = same.index[5:250:7], len(same)
    over_holidays = (1 + same).cumprod().drop(lacking).pct_change().fillna(same)
    assert exact_periods(run, over_holidays) == exact_periods(run, same.drop(lacking)) == days - 2 * len(lacking)
    assert exact_periods(run, same.asfreq("D")) == days
    for scale, code in (100, -99.99), (1, -0.9999), (1, -999):
        assert exact_periods(run, (scale * same).mask(same.index == lacking[0], code)) == days - 2


def test_weekly_factors_meet_the_weeks_that_their_dates_end(run):
    weekly = compounded(run.returns()["custom"], "W-WED")
    assert exact_periods(run, weekly) == 51
    moved_by_a_holiday = weekly.rename({weekly.index[9]: weekly.index[9] + pd.Timedelta(days=1)})
    assert exact_periods(run, moved_by_a_holiday) == 49


def test_weekly_bars_meet_only_whole_weeks_of_their_own():
    run = constant({"A": 1}, "task.lookback=4", frame=prices().resample("W-FRI").last())
    weeks = exact_periods(run, compounded(RETURNS["A"], "W-FRI"))
    assert exact_periods(run, RETURNS["A"].drop(RETURNS.loc["2020-06-02":"2020-06-04"].index)) == weeks - 1
    with pytest.raises(pm.InputError, match="dated on Wednesdays, but the run's bars on Fridays"):
        run.regression(compounded(FACTORS, "W-WED"))


def test_a_book_that_only_found_momentum_is_shown_to_have_and_resumes_without_the_file(tmp_path, no_reports):
    noise = np.random.default_rng(1).normal(0, 1e-3, FACTORS.shape)
    (FACTORS + noise).to_csv(tmp_path / "factors.csv")
    prices().to_csv(tmp_path / "prices.csv")
    book = "algorithm=fixed", "algorithm.weights={A:0.5,C:0.25,D:0.25}", f"report.factors='{tmp_path}/factors.csv'"
    periods = "task.train=null", "task.validation=null", f"task.test=[{','.join(TEST)}]"
    pm.launch(*book, *periods, prices=tmp_path / "prices.csv", folder=tmp_path / "run")
    kept = Run.open(tmp_path / "run")
    lead = row(kept.regression(), "lead")
    assert list(lead["estimate"]) == pytest.approx([0, 0, 0.25], abs=0.01)
    assert "(Mom " in summary.factors(kept) and "cannot be told from zero" in summary.factors(kept)
    assert risk_tables.loadings(kept).rows[2]["Lead over equal weight"].startswith("+0.25")

    for path in tmp_path / "factors.csv", tmp_path / "run/metrics.json", tmp_path / "run/regression.csv":
        path.unlink()
    resume(tmp_path / "run")
    pd.testing.assert_frame_equal(Run.open(tmp_path / "run").regression(), kept.regression())


def test_french_s_factors_are_cached_and_renewed_when_they_fall_short(tmp_path, monkeypatch, run):
    def files(dates):
        momentum = french_library.text({"": french_library.percent_returns(["Mom"], dates, seed=9)})
        served, _, factors = french_library.library(["Food"], dates)
        return served | {"F-F_Momentum_Factor_daily_CSV.zip": french_library.zipped(momentum)}, factors

    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path)
    with french_library.serving(files(RETURNS.index[:-60])[0], monkeypatch) as library:
        assert "The factors cover only" in summary.factors(constant({"A": 1}, "report.factors=french"))
        library.files, factors = files(RETURNS.index)
        assert run.regression("french")["last"].iloc[0] == RETURNS.index[-61] and len(library.asked) == 2
        for path in tmp_path.rglob("*.zip"):
            os.utime(path, (0, 0))
        found = row(run.regression("french"), "equal_weight")
    assert set(found.index) == {"alpha", "Mkt-RF", "SMB", "HML", "Mom"}
    premium = 252 * factors["SMB"].iloc[-260:].mean() / 100
    assert found.at["SMB", "explained"] == pytest.approx(found.at["SMB", "estimate"] * premium)


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ((), "had no report.factors"),
        (("nowhere.csv",), r"nowhere.csv \(report.factors\) does not exist"),
        ((prices(),), "never falls below zero. Give returns"),
        ((FACTORS.loc[:"2020-03-06"],), "has 5 returns of every factor in the test, and needs 13"),
        ((FACTORS.loc[:"2019-12"],), "has 0 returns"),
        ((FACTORS.assign(Both=FACTORS.sum(axis=1)),), "a blend of the others"),
        ((FACTORS, FACTORS), "has Market twice"),
        ((FACTORS[["Mom"]], FACTORS[["Market"]].resample("ME").sum()), "mixes daily and monthly"),
        ((FACTORS.assign(Mom=compounded(FACTORS["Mom"], "BME")),), r"mixes daily .* monthly returns \(Mom\)"),
        ((FACTORS * [1, 100],), "Mom seems to be in percent, but Market in fractions"),
        (((100 * FACTORS).assign(RF=2.0),), "RF comes to as much as 504% a year"),
        ((compounded(FACTORS, "W"),), "dated on Sundays, which may start their weeks or end them"),
        ((FACTORS.rename(columns={"Mom": "alpha"}),), "the intercept's name"),
        ((FACTORS.reset_index(),), "an index of distinct dates"),
    ],
)
def test_factors_that_cannot_serve_are_refused(run, factors, message):
    with pytest.raises(pm.InputError, match=message):
        run.regression(*factors)


def test_they_are_refused_before_anything_is_written(tmp_path):
    with pytest.raises(pm.InputError, match="does not exist"):
        constant({"A": 1}, "report.factors=nowhere.csv", folder=tmp_path / "run")
    assert not (tmp_path / "run").exists()
