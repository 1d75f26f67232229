from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarl_pm.hierarchy.aggregation import AGGREGATORS
from benchmarl_pm.hierarchy.messages import Messages
from benchmarl_pm.hierarchy.routing import Router

MESSAGES = Messages(
    mean=np.array([[0.010, 0.008, 0.004, 0.020]]),
    variance=np.array([[0.002, 0.001, 0.001, np.nan]]),  # the last expert abstains
    confidence=np.array([[0.2, 0.05, 0.1, 1]]),
    capacity=np.array([[1e6, 1e9, 1e9, 1e9]]),
    cost=np.array([[0.001, 0.004, 0, 0]]),
)
REGIMES = ["trending", "trending", "reverting", "calm"]
ROUTER = Router(
    kind="risk_aware",
    top_k=2,
    temperature=0.1,
    risk_penalty=2,
    cost_penalty=0.5,
    signal_cost_bps=0,
    diversity_bonus=0.3,
    min_confidence=0,
    min_capacity=0,
)


def test_scores_are_in_percent():
    assert_allclose(ROUTER.scores(MESSAGES)[0, :3], [1 - 0.4 - 0.05, 0.8 - 0.2 - 0.2, 0.4 - 0.2])


@pytest.mark.parametrize(
    ("changes", "weights"),
    [
        ({}, [0.8176, 0.1824, 0, 0]),  # 1 / (1 + e^−1.5)
        ({"top_k": 1}, [1, 0, 0, 0]),
        ({"top_k": 9}, [0.7979, 0.1780, 0.0241, 0]),  # 1 : e^−1.5 : e^−3.5
        ({"temperature": 1e-6}, [1, 0, 0, 0]),
        ({"min_confidence": 0.1}, [0.9707, 0, 0.0293, 0]),
        ({"min_capacity": 1e7}, [0, 0.8808, 0.1192, 0]),
        ({"min_confidence": 0.5}, [0, 0, 0, 0]),
        ({"kind": "diversity_aware"}, [0.9707, 0, 0.0293, 0]),  # 0.2 + 0.3 beats a second trend expert's 0.4
        ({"kind": "diversity_aware", "diversity_bonus": 0.1}, [0.9241, 0.0759, 0, 0]),  # 0.65 against 0.4
        ({"kind": "pass_all", "min_confidence": 1}, [1 / 3, 1 / 3, 1 / 3, 0]),
    ],
)
def test_routing_by_hand(changes, weights):
    assert_allclose(replace(ROUTER, **changes).route(MESSAGES, REGIMES)[0], weights, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "mean", "variance"),
    [
        ("bayesian", 2.5, 3.25 + 0.5 * (0.25 * 2.25 + 0.75 * 0.25)),
        ("precision", (0.25 * 1 + 0.1875 * 3) / 0.4375, 1 / 0.4375),
        ("median", 2, 2.5),
        ("top_1", 3, 4),
    ],
)
def test_aggregation_by_hand(name, mean, variance):
    weights, means, variances = np.array([[[0.25, 0.75, 0]], [[1, 3, -50]], [[1, 4, 9]]])
    assert_allclose(AGGREGATORS[name](weights, means, variances), [[mean], [variance]])
