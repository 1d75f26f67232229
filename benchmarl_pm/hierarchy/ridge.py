"""The ridge forecaster: one regression for all assets, refitted at every close."""

from collections.abc import Sequence

import numpy as np

from benchmarl_pm.hierarchy.information import Information
from benchmarl_pm.market.features import cross_section, rolling_mean, rolling_sum, standardise


def ridge_forecasts(information: Information, names: Sequence[str], penalty: float) -> np.ndarray:
    """The return expected over the next holding period, (bars, assets).

    Each bar's features, as z-scores across assets, explain the returns that followed less their mean; the window's
    mean return is added back. A pair enters the window on the bar where its return is complete, and never before.
    """
    horizon, lookback = information.horizon, information.lookback
    inputs = np.stack([standardise(information.feature(name)) for name in names], axis=1)  # (bars, features, assets)
    relative, _ = cross_section(information.outcomes)
    known = ~np.isnan(information.outcomes)
    earlier = inputs[:-horizon] * known[horizon:, None]

    gram, moment = np.zeros((len(inputs), len(names), len(names))), np.zeros((len(inputs), len(names), 1))
    gram[horizon:] = earlier @ earlier.mT
    moment[horizon:] = earlier @ relative[horizon:, :, None]
    slopes = np.linalg.solve(rolling_sum(gram, lookback) + penalty * np.eye(len(names)), rolling_sum(moment, lookback))

    mean_outcome = np.nansum(information.outcomes, 1) / np.where(known.any(1), known.sum(1), np.nan)
    return rolling_mean(mean_outcome, lookback, least=1)[:, None] + (slopes.mT @ inputs)[:, 0]
