"""A checkpoint of release 0.1.0 that falls in mid-episode, with orders on their way, weekly decisions and cash.

That release wrote `release_1_episodes.json`: the state of two episodes as its checkpoints store it, and the rewards
that its own game paid from there on for the actions below.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.making import experiment

CASES = json.loads(Path(__file__).with_name("release_1_episodes.json").read_text())


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_its_episodes_go_on_as_they_would_have(tmp_path, case):
    learner = experiment(tmp_path, *case["task"].split()).learner
    stored = [torch.from_numpy(np.array(array)) for array in case["state"]]
    learner.load_state_dicts([{"state": stored, "earned": torch.zeros(2, 2)}])
    rng, state = np.random.default_rng(1), learner.state
    assert state.account.pending.any() == (learner.game.simulator.lag > 5)  # a week has five bars
    for expected in case["rewards"]:
        state, result = learner.game.step(state, rng.uniform(-1, 1, (2, 2, 4)))
        np.testing.assert_allclose(result.reward, expected, atol=1e-9)
