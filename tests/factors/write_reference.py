"""Writes reference.json. Run it as a module from the root, where alphalens-reloaded and statsmodels are installed."""

import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
from alphalens import performance, utils
from scipy import stats
from statsmodels.api import OLS

from tests.factors.made_up import planted

values, prices = planted()
seen = values.shift(1).iloc[1:].stack().dropna()  # a day's publication lag


def cleaned(*horizons):
    return utils.get_clean_factor_and_forward_returns(seen, prices, periods=horizons, filter_zscore=None)


def newey_west(series, lags):
    """statsmodels' error, with Student's t on one degree of freedom per bandwidth."""
    fit = OLS(series, np.ones(len(series))).fit(cov_type="HAC", cov_kwds={"maxlags": lags})
    student = stats.t(len(series) / (lags + 1), fit.params.item(), fit.bse.item())
    return [fit.params.item(), *student.interval(0.95), 2 * student.cdf(0)]


ics = {bars: performance.factor_information_coefficient(cleaned(bars)).iloc[:, 0].dropna() for bars in (1, 5, 21)}
daily = cleaned(1)
by_quantile, _ = performance.mean_return_by_quantile(daily)
by_date, _ = performance.mean_return_by_quantile(daily, by_date=True)
reference = {
    "versions": {name: version(name) for name in ("alphalens-reloaded", "statsmodels")},
    "every_50th_ic": {bars: ic.iloc[::50].tolist() for bars, ic in ics.items()},
    "mean_ic": {bars: newey_west(ics[bars], lags) for bars, lags in {1: 6, 5: 19, 21: 83}.items()},
    "quantile_returns": by_quantile.iloc[:, 0].tolist(),
    "half_spread": performance.compute_mean_returns_spread(by_date, 5, 1)[0].mean().item(),
    "quantile_turnover": [performance.quantile_turnover(daily["factor_quantile"], q).mean() for q in range(1, 6)],
    "autocorrelation": performance.factor_rank_autocorrelation(daily).mean(),
}
lines = [f' "{name}": {json.dumps(figures)}' for name, figures in reference.items()]
Path(__file__).with_name("reference.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
