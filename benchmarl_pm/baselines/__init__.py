"""Strategies that need no training. Each is a frozen dataclass of its settings, named as in `conf/algorithm/`."""

from benchmarl_pm.baselines.baseline import Baseline
from benchmarl_pm.baselines.custom import Custom, Fixed
from benchmarl_pm.baselines.optimisers import LedoitWolf, MaxSharpe, MinVariance
from benchmarl_pm.baselines.risk_based import EqualRisk, HierarchicalRiskParity, InverseVolatility, RiskParity
from benchmarl_pm.baselines.rules import EqualWeight, Momentum, Trend

BASELINES: dict[str, type[Baseline]] = {
    "equal_weight": EqualWeight,
    "fixed": Fixed,
    "custom": Custom,
    "risk_parity": RiskParity,
    "inverse_volatility": InverseVolatility,
    "equal_risk": EqualRisk,
    "hrp": HierarchicalRiskParity,
    "ledoit_wolf": LedoitWolf,
    "min_variance": MinVariance,
    "max_sharpe": MaxSharpe,
    "momentum": Momentum,
    "trend": Trend,
}

__all__ = ["BASELINES", "Baseline"]
