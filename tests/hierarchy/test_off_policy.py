import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarl_pm.hierarchy.off_policy import Log, OffPolicy, correlations, estimates, reward_model

EVALUATION = OffPolicy(splits=3, exploration=0.5)


def test_the_four_estimates_by_hand():
    log = Log(np.array([[1, 0], [0, 1]], bool), np.array([2.0, 4]), np.array([[0.25, 0.75], [0.5, 0.5]]))
    found = estimates(log, predicted=np.array([[1.0, 0], [3, 2]]))
    assert_allclose(list(found.values()), [[2, 1], [4, 4], [2, 4], [4, 3]])


@pytest.mark.parametrize(("wrong", "biased"), [("model", "direct"), ("propensities", "ips")])
def test_doubly_robust_is_unbiased_where_one_of_its_halves_is_not(wrong, biased):
    rng = np.random.default_rng(0)
    context = rng.normal(size=(200_000, 2))
    expected = np.array([0.0, 0.5, 1]) + context @ np.array([[1, -1, 0.5], [0, 2, -1]])
    log = EVALUATION.log(context, expected + rng.normal(size=expected.shape), seed=1)
    if wrong == "model":
        found = estimates(log, reward_model(context[:, :0], log))  # blind to the context
    else:
        found = estimates(log._replace(propensities=np.full(expected.shape, 1 / 3)), reward_model(context, log))
    assert_allclose(found["doubly_robust"], expected.mean(0), atol=0.03)
    assert abs(found[biased] - expected.mean(0)).max() > 0.2


def test_a_shared_market_move_correlates_pooled_but_not_within_splits():
    rng = np.random.default_rng(0)
    rewards = np.repeat(rng.normal(0, 5, 100), 100)[:, None] + rng.normal(0, 0.1, (10_000, 3))
    table = OffPolicy(splits=100, exploration=1).evaluate(rng.normal(size=(10_000, 1)), rewards, list("abc"), 0)
    found = correlations(table)
    assert found["same"]["doubly_robust"] > 0.99
    assert abs(found["next_within_split"]["doubly_robust"]) < 0.2
    following = table.query("horizon == 'next' and split == 0")["realised"]
    assert_allclose(following, rewards[100:200].mean(0))
