"""Every fast loop resumes to the bit, and a seed trains with others as it does alone."""

import shutil

import pytest
import torch
from benchmarl.experiment import Callback

from benchmarl_pm.training import checkpoint
from benchmarl_pm.training.experiment import PortfolioExperiment
from tests.making import experiment
from tests.training.plugins import own_model

# Four batches of 4 envs by 6 steps. The checkpoint after the second falls 2 steps into the second episode.
SETTINGS = (
    *(f"experiment.{kind}_policy_collected_frames_per_batch=24" for kind in ("on", "off")),
    *(f"experiment.{kind}_policy_n_envs_per_worker=4" for kind in ("on", "off")),
    "experiment.on_policy_minibatch_size=12",
    "experiment.off_policy_train_batch_size=12",
    "experiment.max_n_frames=96",
    "experiment.checkpoint_interval=48",
    "experiment.evaluation_interval=48",
    "experiment.lr=0.003",
    "learner.lr_final=0.001",
    "task.validation=[2014-11-01,2014-11-14]",
    "task.return_scale=30",
    "task.cost_bps=10",
    "task.execution_lag=1",
)
CASES = {
    "compiled ppo": "learner.keep_best=true",
    "ppo, gru": "model=layers/gru",
    "ppo, mixed models": "learner.models=[{num_cells:[9]},{name:lstm,bias:false}]",
    "ppo, own model with dropout and a running mean": own_model(dropout=0.3, centred=True),
    "ppo, own optimiser": "+experiment.adam_extra_kwargs.amsgrad=true",
    "sac, wrapped replay": "algorithm=masac experiment.off_policy_memory_size=40",
    "ddpg, annealed noise, hard updates": "algorithm=iddpg experiment.exploration_anneal_frames=96 "
    "experiment.soft_target_update=false experiment.hard_target_update_frequency=4",
    "direct": "algorithm=direct model=layers/asset_wise experiment.max_n_frames=160 "
    "experiment.on_policy_collected_frames_per_batch=40 experiment.checkpoint_interval=80 "
    "experiment.evaluation_interval=80",
}


class Interrupt(Callback):
    """Stops the third batch, once it has been played."""

    def on_train_end(self, training_td, group):
        if self.experiment.n_iters_performed == 2:
            raise KeyboardInterrupt


def team(folder, settings, seeds=(0,), interrupted=False):
    def member(seed):
        callbacks = [Interrupt()] if interrupted else None
        return experiment(folder / str(seed), *SETTINGS, *settings.split(), f"seed={seed}", callbacks=callbacks)

    return [*map(member, seeds)]


def finished(folder, settings, seeds=(0,)):
    members = team(folder, settings, seeds)
    PortfolioExperiment.run_together(members)
    return members


def interrupt(folder, settings, seeds=(0,)):
    with pytest.raises(KeyboardInterrupt):
        PortfolioExperiment.run_together(team(folder, settings, seeds, interrupted=True))


def resumed(folder, settings, seeds=(0,)):
    members = team(folder, settings, seeds)
    assert [member.n_iters_performed for member in members] == [2] * len(seeds)
    PortfolioExperiment.run_together(members)
    return members


def tensors(state, path=""):
    """Every tensor in nested dicts and lists, by its path."""
    if isinstance(state, torch.Tensor):
        return {path: state}
    parts = state.items() if isinstance(state, dict) else enumerate(state) if isinstance(state, list) else ()
    return {name: each for key, part in parts for name, each in tensors(part, f"{path}/{key}").items()}


def state_of(training, parts=("weights", "optimizers", "exploration", "learner")):
    state = training.state_dict()
    return tensors({part: state[part] for part in parts})


def assert_identical(training, other):
    torch.testing.assert_close(state_of(training), state_of(other), rtol=0, atol=0)
    assert training.curve == other.curve
    assert training.mean_return == other.mean_return


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_an_interrupted_training_ends_as_an_uninterrupted_one(tmp_path, case):
    (whole,) = finished(tmp_path / "whole", case)
    interrupt(tmp_path / "parts", case)
    assert whole.loop != "stock"
    assert_identical(*resumed(tmp_path / "parts", case), whole)


@pytest.mark.parametrize("name", ["ppo, gru", "sac, wrapped replay"])
def test_so_do_seeds_that_train_together(tmp_path, name):
    whole = finished(tmp_path / "whole", CASES[name], seeds=(3, 4))
    interrupt(tmp_path / "parts", CASES[name], seeds=(3, 4))
    for pair in zip(resumed(tmp_path / "parts", CASES[name], seeds=(3, 4)), whole, strict=True):
        assert_identical(*pair)


def distance(weights, others):
    return float(torch.cat([(weights[name] - others[name]).flatten() for name in weights]).norm())


@pytest.mark.parametrize("name", [name for name in CASES if "compiled" not in name and "optimiser" not in name])
def test_a_seed_trains_with_others_as_it_does_alone_and_stores_only_its_own_share(tmp_path, name):
    other, member = finished(tmp_path / "team", CASES[name], seeds=(3, 4))
    (alone,) = team(tmp_path / "alone", CASES[name], seeds=(4,))
    start = tensors(alone.weights())
    alone.run()
    assert member.learner is other.learner

    expected = tensors(alone.weights())
    assert distance(tensors(member.weights()), expected) < 0.01 * distance(start, expected)
    stored, stored_alone = (state_of(each, ["learner"]) for each in (member, alone))
    torch.testing.assert_close(stored, stored_alone, rtol=0, atol=0.01)
    files = [checkpoint.saved(each.folder_name / "checkpoints")[-1] for each in (member, alone)]
    assert files[0].stat().st_size == files[1].stat().st_size


class FirstBatch(Callback):
    batch = None

    def on_batch_collected(self, batch):
        self.batch = batch if self.batch is None else self.batch


@pytest.mark.parametrize(("first", "second"), [("auto", "general"), ("general", "auto")])
def test_ppo_goes_on_under_the_other_fast_learner(tmp_path, first, second):
    """They draw different random numbers, so the two continuations agree only in what they start from."""
    interrupt(tmp_path / first, f"learner.loop={first}")
    shutil.copytree(tmp_path / first, tmp_path / second)
    stored = checkpoint.latest(tmp_path / first / "0/checkpoints")
    shared = "weights", "optimizers"

    loops, seen = set(), []
    for loop in first, second:
        watcher = FirstBatch()
        training = experiment(tmp_path / loop / "0", *SETTINGS, f"learner.loop={loop}", callbacks=[watcher])
        expected = tensors({part: stored[part] for part in shared})
        assert training.learner
        torch.testing.assert_close(state_of(training, shared), expected, rtol=0, atol=0)
        training.run()
        assert state_of(training)["/optimizers/0/state/0/step"] == 16  # 4 batches, 2 epochs, 2 minibatches
        loops.add(training.plan.loop)
        seen.append(watcher.batch)

    assert loops == {"compiled", "general"}
    assert torch.equal(seen[0]["agent_1", "observation"][:, 0], seen[1]["agent_1", "observation"][:, 0])
    assert not seen[1]["is_init"].any()
    first_step = seen[1]["next", "agent_1"][:, 0]
    earned_before = first_step["episode_reward"] - first_step["reward"]
    torch.testing.assert_close(earned_before.flatten(), stored["learner"]["earned"][:, 1].float())


@pytest.mark.parametrize("algorithm", ["ippo", "isac"])
def test_a_training_that_began_in_the_stock_loop_goes_on_there(tmp_path, algorithm):
    interrupt(tmp_path, f"algorithm={algorithm} learner.loop=stock")
    (training,) = resumed(tmp_path, f"algorithm={algorithm}")
    assert (training.loop, training.total_frames) == ("stock", 96)
    assert "began in BenchMARL's loop" in training.notes[0]
    assert state_of(training)["/optimizers/0/state/0/step"] == {"ippo": 16, "isac": 12}[algorithm]
