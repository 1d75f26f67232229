"""Classical strategies. Each is a frozen dataclass of its settings, named as in `conf/algorithm/`."""

from benchmarl_pm.baselines.baseline import Baseline
from benchmarl_pm.baselines.optimisers import LedoitWolf, MaxSharpe, MinVariance
from benchmarl_pm.baselines.rules import HierarchicalRiskParity, Momentum, RiskParity

BASELINES: dict[str, type[Baseline]] = {
    "risk_parity": RiskParity,
    "hrp": HierarchicalRiskParity,
    "ledoit_wolf": LedoitWolf,
    "min_variance": MinVariance,
    "momentum": Momentum,
    "max_sharpe": MaxSharpe,
}

__all__ = ["BASELINES", "Baseline"]
