"""The ridge forecaster: one regression for all assets, refitted at every close."""

from collections.abc import Sequence

import numpy as np

from benchmarl_pm.hierarchy.information import Information
from benchmarl_pm.market.features import cross_section, rolling_mean, rolling_sum, standardise

BLOCK = 500_000  # bars × assets whose z-scores are held at once, which bounds the memory


def ridge_forecasts(information: Information, names: Sequence[str], penalty: float) -> np.ndarray:
    """The return expected over the next holding period, (bars, assets).

    Each bar's features, as z-scores across assets, explain the returns that followed less their mean; the window's
    mean return is added back. A pair enters the window on the bar where its return is complete, and never before.
    """
    horizon, lookback = information.horizon, information.lookback
    bars, assets = information.outcomes.shape
    relative, _ = cross_section(information.outcomes)
    known = ~np.isnan(information.outcomes)
    # The rows past the last bar take the pairs whose return is not complete, and are never read.
    relative_later, known_later = (np.pad(values, ((0, horizon), (0, 0)))[horizon:] for values in (relative, known))
    gram, moment = np.zeros((bars + horizon, len(names), len(names))), np.zeros((bars + horizon, len(names), 1))
    mean_outcome = np.nansum(information.outcomes, 1) / np.where(known.any(1), known.sum(1), np.nan)
    usual = rolling_mean(mean_outcome, lookback, least=1)

    forecasts, block = np.empty((bars, assets)), BLOCK // assets
    for start in range(0, bars, block):
        rows = slice(start, min(start + block, bars))
        inputs = np.stack([standardise(information.feature(name)[rows]) for name in names], axis=1)
        paired = inputs * known_later[rows, None]  # (bars, features, assets)
        gram[horizon:][rows] = paired @ paired.mT
        moment[horizon:][rows] = paired @ relative_later[rows, :, None]
        penalised = rolling_sum(gram, lookback)[rows] + penalty * np.eye(len(names))
        slopes = np.linalg.solve(penalised, rolling_sum(moment, lookback)[rows])
        forecasts[rows] = usual[rows, None] + (slopes.mT @ inputs)[:, 0]
    return forecasts
