"""Off-policy evaluation (Kou et al.'s §5.5): what each mode is worth, from a log that saw one mode a round."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from annotated_types import Interval

from benchmarl_pm.core.schema import Count
from benchmarl_pm.hierarchy.routing import softmax
from benchmarl_pm.market.features import standardise

ESTIMATORS = ("direct", "ips", "self_normalised", "doubly_robust")
PRIOR_ROUNDS = 10.0  # the reward model's ridge penalty


class Log(NamedTuple):
    taken: np.ndarray  # (rounds, modes), true for the one mode played
    rewards: np.ndarray  # (rounds,)
    propensities: np.ndarray  # (rounds, modes)


def estimates(log: Log, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """The mean reward of always playing each mode, given a model's `predicted` (rounds, modes) rewards."""
    weights, rewards = log.taken / log.propensities, log.rewards[:, None]
    ips = (weights * rewards).mean(0)
    return {
        "direct": predicted.mean(0),
        "ips": ips,
        "self_normalised": ips / np.where(log.taken.any(0), weights.mean(0), np.nan),
        "doubly_robust": (predicted + weights * (rewards - predicted)).mean(0),
    }


def reward_model(context: np.ndarray, log: Log) -> np.ndarray:
    """A ridge regression for each mode. Odd rounds are predicted from even ones and the reverse, to stay unbiased."""
    design = np.column_stack([np.ones(len(context)), context])
    penalty = np.diag([1e-9, *[PRIOR_ROUNDS] * context.shape[1]])
    predicted, odd = np.empty(log.taken.shape), np.arange(len(context)) % 2 == 1
    for fold in odd, ~odd:
        for mode, taken in enumerate(log.taken.T):
            seen, rewards = design[taken & ~fold], log.rewards[taken & ~fold]
            predicted[fold, mode] = design[fold] @ np.linalg.solve(seen.T @ seen + penalty, seen.T @ rewards)
    return predicted


@dataclass(frozen=True, kw_only=True)
class OffPolicy:
    splits: Count
    exploration: Annotated[float, Interval(gt=0, le=1)]

    def log(self, context: np.ndarray, rewards: np.ndarray, seed: int) -> Log:
        """Play a random softmax of the context, mixed with uniform choice, and keep only what it earned."""
        rng, modes = np.random.default_rng(abs(seed)), rewards.shape[1]
        preference = softmax(context @ rng.standard_normal((context.shape[1], modes)))
        propensities = (1 - self.exploration) * preference + self.exploration / modes
        taken = rng.multinomial(1, propensities).astype(bool)
        return Log(taken, rewards[taken], propensities)

    def evaluate(self, context: np.ndarray, rewards: np.ndarray, modes: Sequence[str], seed: int) -> pd.DataFrame:
        """Each time split's estimates, beside the mean of all (rounds, modes) `rewards` in it and in the next."""
        context = standardise(context.T).T
        log = self.log(context, rewards, seed)
        splits = np.array_split(np.arange(len(rewards)), min(self.splits, len(rewards)))
        tables = []
        for split, rounds in enumerate(splits):
            part = Log(*(array[rounds] for array in log))
            values = estimates(part, reward_model(context[rounds], part))
            for horizon, judged in zip(["same", "next"], splits[split:], strict=False):
                labels = {"split": split, "horizon": horizon, "mode": modes}
                tables.append(pd.DataFrame({**labels, **values, "realised": rewards[judged].mean(0)}))
        return pd.concat(tables, ignore_index=True)


def correlations(table: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Each estimator's correlation with the realised values.

    The pooled figure is mostly the market's move, which all modes share. The figure within splits takes that
    out, and so shows whether the modes are told apart.
    """
    columns, found = [*ESTIMATORS, "realised"], {}
    for horizon, rows in table.groupby("horizon", sort=False):
        within = rows[columns] - rows.groupby("split")[columns].transform("mean")
        for name, values in (str(horizon), rows[columns]), (f"{horizon}_within_split", within):
            found[name] = values.corr()["realised"][list(ESTIMATORS)].to_dict()
    return found
