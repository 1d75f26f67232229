import numpy as np
import pytest

from tests.making import experiment

QUARTER = ("task.train=[2014-07-01,2014-09-30]", "task.market_signals=false")  # 66 weekdays


@pytest.mark.parametrize("length", ["null", 66, 5000, 60])
def test_a_batch_goes_through_the_whole_period(tmp_path, length):
    sizes = "experiment.on_policy_collected_frames_per_batch=200", "experiment.on_policy_n_envs_per_worker=20"
    training = experiment(tmp_path, *QUARTER, *sizes, f"task.episode_length={length}")
    training.learner.collect()
    dates, copies = np.unique(training.learner.rollout.closes, return_counts=True)
    assert len(dates) >= min(training.learner.game.length, 60)
    assert copies.max() <= 4
    assert "2 env(s), not 20" in training.notes[0]


@pytest.mark.parametrize(
    ("words", "envs"),
    [
        ("algorithm=isac task.episode_length=null experiment.off_policy_n_envs_per_worker=10", 1),
        ("algorithm=direct task.episode_length=null experiment.on_policy_collected_frames_per_batch=200", 1),
        ("task.episode_length=20 experiment.on_policy_n_envs_per_worker=10", 10),
    ],
)
def test_every_loop_has_fewer_envs_unless_random_starts_spread_them(tmp_path, words, envs):
    training = experiment(tmp_path, *QUARTER, *words.split())
    assert training.config.n_envs_per_worker(training.on_policy) == envs
