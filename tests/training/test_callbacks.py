"""Under a fast loop, what a callback does has its effect under BenchMARL's, selects that loop, or stops the run."""

import copy

import psutil
import pytest
import torch
from benchmarl.experiment import Callback
from torch import nn
from torchrl.envs import RewardScaling
from torchrl.objectives import HardUpdate

from benchmarl_pm.core.errors import InputError, RunError
from benchmarl_pm.training.experiment import PortfolioExperiment
from tests.making import experiment

QUIET = (
    "task.return_scale=30",
    "experiment.checkpoint_interval=0",
    "experiment.checkpoint_at_end=false",
    "experiment.evaluation=false",
)
ONE_UPDATE = "experiment.on_policy_minibatch_size=100 experiment.on_policy_n_minibatch_iters=1"
LOOPS = {"compiled": "", "general": "learner.loop=general", "direct": "algorithm=direct", "stock": "learner.loop=stock"}
SAC, DDPG = "algorithm=isac", "algorithm=iddpg"
GROUP = "agent_0"


class Edit(Callback):
    """Calls `edit` with the experiment once: at "setup", at the first "batch", or "later", after the first update."""

    def __init__(self, edit, when):
        self.edit, self.when, self.batches, self.figures = edit, when, [], []

    def on_setup(self):
        self.reach("setup")

    def on_batch_collected(self, batch):
        self.batches.append(batch.clone())
        self.reach("batch")

    def on_train_end(self, training_td, group):
        if group == GROUP:
            self.figures.append(training_td)
            self.reach("later")

    def reach(self, moment):
        if moment == self.when:
            self.when, self.actor = None, flat(actor(self.experiment))
            self.edit(self.experiment)


def trained(folder, settings, *callbacks):
    training = experiment(folder, *QUIET, *settings.split(), callbacks=list(callbacks))
    training.run()
    return training


def actor_loss(training):
    return "loss_objective" if training.on_policy else "loss_actor"


def optimizer(training):
    return training.optimizers[GROUP][actor_loss(training)]


def actor(training):
    return optimizer(training).param_groups[0]["params"]


def layer(training, kind=nn.Linear):
    return next(module for module in training.policy.modules() if isinstance(module, kind))


def noise(training):
    return training.group_policies[GROUP][-1]


def flat(tensors):
    return torch.cat([each.detach().flatten() for each in tensors])


def weights(training, groups=(GROUP, "agent_1")):
    values = (value for group in groups for value in training.losses[group].state_dict().values())
    return flat(value for value in values if isinstance(value, torch.Tensor) and value.ndim)


# --- What is honoured


def set_lr(training):
    for each in training.all_optimizers():
        each.param_groups[0]["lr"] = 0.01
    training.config.clip_grad_val = 0.02


def tune_ppo(training):
    set_lr(training)
    training.config.on_policy_n_minibatch_iters = 3
    for loss in training.losses.values():
        loss.entropy_coeff.fill_(0.5), loss.critic_coeff.fill_(0.001), loss.clip_epsilon.fill_(0.01)
        loss.value_estimator.gamma.fill_(0.5), loss.value_estimator.lmbda.fill_(0.25)


def tune_off_policy(training):
    set_lr(training)
    training.config.off_policy_n_optimizer_steps = 2
    for group, loss in training.losses.items():
        loss.value_estimator.gamma.fill_(0.5)
        training.target_updaters[group].eps = 0.75


def tune_sac(training):
    tune_off_policy(training)
    for loss in training.losses.values():
        loss.log_alpha.data.fill_(0.5).log_(), loss.target_entropy.fill_(50)


PPO_SETTINGS = (
    "algorithm.entropy_coef=0.5 algorithm.critic_coef=0.001 algorithm.clip_epsilon=0.01 experiment.gamma=0.5 "
    "algorithm.lmbda=0.25 experiment.on_policy_n_minibatch_iters=3"
)
OFF_POLICY_SETTINGS = "experiment.gamma=0.5 experiment.polyak_tau=0.25 experiment.off_policy_n_optimizer_steps=2"


@pytest.mark.parametrize(
    ("loop", "edit", "settings"),
    [
        (LOOPS["compiled"], tune_ppo, PPO_SETTINGS),
        (LOOPS["general"], tune_ppo, PPO_SETTINGS),
        (SAC, tune_sac, f"{OFF_POLICY_SETTINGS} algorithm.alpha_init=0.5 algorithm.target_entropy=50"),
        (DDPG, tune_off_policy, OFF_POLICY_SETTINGS),
        (LOOPS["direct"], set_lr, ""),
    ],
    ids=["compiled", "general", "sac", "ddpg", "direct"],
)
def test_coefficients_edited_before_the_first_update_act_as_settings_do(tmp_path, loop, edit, settings):
    edited = trained(tmp_path / "edited", loop, Edit(edit, "batch"))
    configured = trained(tmp_path / "set", f"{loop} {settings} experiment.lr=0.01 experiment.clip_grad_val=0.02")
    assert edited.loop != "stock"
    torch.testing.assert_close(weights(edited), weights(configured), rtol=0, atol=1e-6)


@pytest.mark.filterwarnings("error:Detected call of")
@pytest.mark.parametrize("loop", LOOPS)
def test_a_scheduler_sets_the_learning_rate(tmp_path, loop):
    class Scheduled(Callback):
        def on_setup(self):
            self.scheduler = torch.optim.lr_scheduler.StepLR(optimizer(self.experiment), 1, gamma=0)
            self.actors = [flat(actor(self.experiment))]

        def on_train_end(self, training_td, group):
            if group == GROUP:
                self.scheduler.step()
                self.actors.append(flat(actor(self.experiment)))

    training = trained(tmp_path, LOOPS[loop], scheduled := Scheduled())
    start, first, second = scheduled.actors
    assert training.plan.loop == loop.replace("direct", "general")
    assert not torch.equal(start, first)
    assert torch.equal(first, second)


def use_sgd(training):
    training.optimizers[GROUP][actor_loss(training)] = torch.optim.SGD(actor(training), lr=0.5)


def freeze_a_layer(training):
    actor(training)[0].requires_grad_(False)


def replace_weights(training):
    optimizer(training).param_groups[0]["lr"] = 0
    for parameter in actor(training):
        parameter.data = torch.zeros_like(parameter)


def write_weights(training):
    optimizer(training).param_groups[0]["lr"] = 0
    for parameter in actor(training):
        parameter.data.zero_()


def drop_gradients_in_a_hook(training):
    optimizer(training).register_step_pre_hook(lambda own, *_: own.zero_grad())


def skip_steps(training):
    optimizer(training).step = lambda: None


# The compiled learner gives way to the general one for these at set-up, and refuses them later.
MOMENTS = [("compiled", "setup"), ("general", "later"), ("direct", "later"), ("stock", "later")]


@pytest.mark.parametrize(("loop", "when"), MOMENTS)
def test_another_optimiser_takes_its_own_steps(tmp_path, loop, when):
    frames = f"experiment.max_n_frames={100 if when == 'setup' else 200}"
    settings = f"{LOOPS[loop]} {ONE_UPDATE} {frames} experiment.clip_grad_val=null"
    training = trained(tmp_path, settings, edit := Edit(use_sgd, when))
    step = flat(actor(training)) - edit.actor
    assert float(step.norm()) == pytest.approx(0.5 * float(edit.figures[-1]["grad_norm_loss_objective"]), rel=1e-3)


@pytest.mark.parametrize(("loop", "when"), MOMENTS)
def test_a_frozen_layer_stays_and_the_others_move(tmp_path, loop, when):
    training = trained(tmp_path, LOOPS[loop], edit := Edit(freeze_a_layer, when))
    moved, frozen = flat(actor(training)) != edit.actor, actor(training)[0].numel()
    assert not moved[:frozen].any()
    assert moved[frozen:].float().mean() > 0.9


@pytest.mark.parametrize("change", [drop_gradients_in_a_hook, skip_steps])
@pytest.mark.parametrize(("loop", "when"), MOMENTS[:3])
def test_an_optimiser_s_hook_or_patched_step_is_called(tmp_path, loop, when, change):
    training = trained(tmp_path, LOOPS[loop], edit := Edit(change, when))
    assert torch.equal(flat(actor(training)), edit.actor)


def reset_adam(training):
    optimizer(training).state.clear()


@pytest.mark.parametrize("loop", ["general", "stock"])
def test_adam_starts_anew_once_its_state_is_cleared(tmp_path, loop):
    training = trained(tmp_path, f"{LOOPS[loop]} {ONE_UPDATE}", edit := Edit(reset_adam, "later"))
    steps = (flat(actor(training)) - edit.actor).abs()
    assert float(steps.median()) == pytest.approx(training.config.lr, rel=0.01)  # its first step is lr × the sign


@pytest.mark.parametrize("change", [use_sgd, freeze_a_layer, replace_weights, drop_gradients_in_a_hook, reset_adam])
def test_the_compiled_learner_names_the_general_one_for_what_it_cannot_take_in_later(tmp_path, change):
    with pytest.raises(RunError, match=r"learner\.loop=general"):
        trained(tmp_path, LOOPS["compiled"], Edit(change, "later"))


@pytest.mark.parametrize(
    ("loop", "change"),
    [*((loop, write_weights) for loop in LOOPS), ("general", replace_weights), ("direct", replace_weights)],
)
def test_the_next_batch_is_played_with_the_weights_that_a_callback_leaves(tmp_path, loop, change):
    def buy_everything(training):
        change(training)
        actor(training)[-1].data[..., :5] = 20  # the bias of the five assets' means

    training = trained(tmp_path, LOOPS[loop], edit := Edit(buy_everything, "later"))
    before, after = (batch[GROUP, "action"] for batch in edit.batches)
    assert before.mean() < 0.5
    assert after.min() > 0.99
    assert flat(actor(training)).sum() == 100


@pytest.mark.parametrize("settings", [*LOOPS.values(), SAC], ids=[*LOOPS, "sac"])
def test_a_group_taken_out_of_training_stays_as_it_is(tmp_path, settings):
    edit = Edit(lambda training: training.train_group_map.pop(GROUP), "batch")
    training = experiment(tmp_path, *QUIET, *settings.split(), callbacks=[edit])
    own, other = weights(training, [GROUP]), weights(training, ["agent_1"])
    training.run()
    assert torch.equal(weights(training, [GROUP]), own)
    assert not torch.equal(weights(training, ["agent_1"]), other)
    assert not edit.figures


@pytest.mark.parametrize("loop", ["general", "stock"])
def test_ddpg_explores_by_the_sigma_that_a_callback_sets(tmp_path, loop):
    def calm(training):
        write_weights(training)
        noise(training).sigma.fill_(0.2), noise(training).sigma_init.fill_(0.11)  # it then anneals by 0.1

    trained(tmp_path, f"{DDPG} {LOOPS[loop]} experiment.exploration_anneal_frames=100", edit := Edit(calm, "later"))
    assert float(edit.batches[1][GROUP, "action"].std()) == pytest.approx(0.1, rel=0.15)  # of 500 draws


class BatchEdit(Callback):
    def __init__(self, edit):
        self.edit = edit

    def on_batch_collected(self, batch):
        self.edit(batch)


@pytest.mark.parametrize("settings", [LOOPS["compiled"], LOOPS["general"], SAC], ids=["compiled", "general", "sac"])
def test_rewards_edited_in_the_batch_are_trained_on(tmp_path, settings):
    def double(batch):
        for group in GROUP, "agent_1":
            batch["next", group, "reward"] = 2 * batch["next", group, "reward"]

    edited = trained(tmp_path / "edited", f"{settings} diversity=none", BatchEdit(double))
    configured = trained(tmp_path / "set", f"{settings} diversity=none task.reward_scale=2")
    assert torch.equal(weights(edited), weights(configured))


# --- What only BenchMARL's loop can do


def ignore(*_):
    return None


def replace_a_parameter(training):
    parameters = training.losses[GROUP].critic_network_params
    key = next(iter(parameters.keys(True, True)))
    parameters[key] = nn.Parameter(parameters[key].detach().clone())


def use_hard_updates(training):
    training.target_updaters[GROUP] = HardUpdate(training.losses[GROUP], value_network_update_interval=2)


# By the words of the message: the settings, and the edit.
BEYOND = {
    "keys in the loss": ("", lambda training: training.losses[GROUP].set_keys(reward=(GROUP, "episode_reward"))),
    "experiment's methods": ("", lambda training: setattr(training, "_grad_clip", lambda optimizer: 0.0)),
    "loss_critic_type in the loss": ("", lambda t: setattr(t.losses[GROUP], "loss_critic_type", "l1")),
    "average_gae in the loss": ("", lambda t: setattr(t.losses[GROUP].value_estimator, "average_gae", True)),
    "fixed_alpha in the loss": (SAC, lambda t: setattr(t.losses[GROUP], "fixed_alpha", True)),
    "modules (forward hook)": ("", lambda t: layer(t).register_forward_hook(ignore)),
    "modules (backward hook)": (LOOPS["general"], lambda t: layer(t).register_full_backward_hook(ignore)),
    "modules (patched)": (LOOPS["general"], lambda t: setattr(layer(t, nn.Tanh), "forward", torch.relu)),
    "modules (setting)": ("model.activation_class=torch.nn.ELU", lambda t: setattr(layer(t, nn.ELU), "alpha", 2.0)),
    "loss (critic's hook)": ("", lambda t: t.losses[GROUP].critic_network.register_forward_pre_hook(ignore)),
    "parameters (gradient hook)": ("", lambda t: actor(t)[0].register_hook(torch.zeros_like)),
    "parameters (accumulation hook)": (SAC, lambda t: actor(t)[0].register_post_accumulate_grad_hook(ignore)),
    "agent_0's (new parameter)": (LOOPS["general"], replace_a_parameter),
    "optimisers": ("", lambda t: t.optimizers[GROUP].pop("loss_critic")),
    "the algorithm": ("", lambda t: setattr(t.algorithm, "process_batch", lambda group, batch: batch)),
    "the envs": ("", lambda t: t.test_env.append_transform(RewardScaling(0, 2, [(GROUP, "reward")]))),
    "target updater": (DDPG, use_hard_updates),
    "target updater (patched)": (SAC, lambda t: setattr(t.target_updaters[GROUP], "step", ignore)),
    "exploration noise": (DDPG, lambda t: noise(t).mean.fill_(0.5)),
    "experiment.clip_grad_norm": ("", lambda t: setattr(t.config, "clip_grad_norm", False)),
    "experiment.on_policy_minibatch_size": ("", lambda t: setattr(t.config, "on_policy_minibatch_size", 10)),
    "experiment.off_policy_memory_size": (SAC, lambda t: setattr(t.config, "off_policy_memory_size", 100)),
    "replay buffers (read)": (SAC, lambda t: len(t.replay_buffers[GROUP])),
    "replay buffers (listed)": ("", lambda t: list(t.replay_buffers.values())),
    "replay buffers (replaced)": (DDPG, lambda t: t.replay_buffers.__setitem__(GROUP, None)),
}


@pytest.mark.parametrize("name", BEYOND)
def test_it_selects_the_stock_loop_at_set_up_and_stops_the_run_later(tmp_path, name):
    (settings, change), words = BEYOND[name], name.partition(" (")[0]
    training = experiment(tmp_path / "early", *QUIET, *settings.split(), callbacks=[Edit(change, "setup")])
    assert training.loop == "stock"
    assert words in training.notes[0]
    with pytest.raises(RunError, match=rf"{words}.*learner\.loop=stock"):
        trained(tmp_path / "late", settings, Edit(change, "later"))


@pytest.mark.parametrize("name", ["modules (forward hook)", "parameters (gradient hook)", "replay buffers (read)"])
@pytest.mark.parametrize(("when", "error"), [("setup", InputError), ("later", RunError)])
def test_the_direct_learner_refuses_it(tmp_path, name, when, error):
    with pytest.raises(error, match="algorithm=direct cannot honour"):
        trained(tmp_path, LOOPS["direct"], Edit(BEYOND[name][1], when))


def test_a_replay_buffer_taken_at_set_up_fills(tmp_path):
    taken = []
    trained(tmp_path, SAC, Edit(lambda training: taken.append(training.replay_buffers[GROUP]), "setup"))
    assert len(taken[0]) == 200


def test_a_callback_on_every_minibatch_is_called_by_the_stock_loop_or_refused(tmp_path):
    class Counter(Callback):
        calls = 0

        def on_train_step(self, batch, group):
            self.calls += 1

    training = trained(tmp_path / "ppo", ONE_UPDATE, counter := Counter())
    assert counter.calls == 4  # two groups in two batches
    assert "a callback on every minibatch" in training.notes[0]
    with pytest.raises(InputError, match="cannot honour a callback on every minibatch"):
        trained(tmp_path / "direct", LOOPS["direct"], Counter())


@pytest.mark.parametrize(
    ("settings", "change"),
    [
        (LOOPS["compiled"], lambda batch: batch[GROUP, "observation"].mul_(2)),
        (LOOPS["general"], lambda batch: batch["next", "terminated"].fill_(True)),
        (SAC, lambda batch: batch.set(("next", GROUP, "terminated"), batch["next", "done"][..., None])),
        (DDPG, lambda batch: batch.pop((GROUP, "action"))),
        (LOOPS["direct"], lambda batch: batch["next", GROUP, "reward"].mul_(2)),
    ],
    ids=["observation", "end", "a group's own end", "removal", "direct's reward"],
)
def test_no_other_edit_of_the_batch_is_ignored(tmp_path, settings, change):
    with pytest.raises(RunError, match="in the batch, which"):
        trained(tmp_path, settings, BatchEdit(change))


def test_seeds_that_train_together_cannot_be_given_different_settings(tmp_path):
    def clip_harder(training):
        training.config = copy.copy(training.config)
        training.config.clip_grad_val = 0.1

    callbacks = [], [Edit(clip_harder, "later")]
    team = [experiment(tmp_path / str(k), *QUIET, SAC, f"seed={k}", callbacks=callbacks[k]) for k in range(2)]
    with pytest.raises(RunError, match=r"different values of experiment\.clip_grad_val"):
        PortfolioExperiment.run_together(team)


@pytest.mark.parametrize(
    "settings",
    [
        f"{SAC} model=layers/gru",
        f"{DDPG} experiment.soft_target_update=false",
        "algorithm=mappo model=layers/lstm learner.normalize_advantage=true learner.lr_final=0",
        "algorithm=direct model=layers/asset_wise",
    ],
)
def test_benchmarl_s_own_evaluation_is_not_taken_for_an_edit(tmp_path, settings):
    sampled = "experiment.evaluation=true experiment.evaluation_deterministic_actions=false"
    short = "task.validation=[2014-11-01,2014-11-10]"
    training = trained(tmp_path, f"{settings} {sampled} {short}", Edit(ignore, "later"))
    assert (training.plan.loop, training.total_frames) == ("general", 200)


# --- Hooks and logs


class Recorder(Callback):
    def on_setup(self):
        self.calls = [("setup", (GROUP, "action") in self.experiment.group_policies[GROUP].out_keys)]

    def on_batch_collected(self, batch):
        keys = (GROUP, "observation"), (GROUP, "action"), ("next", GROUP, "reward"), ("next", "done")
        self.calls.append(("batch", [batch[key].shape for key in keys], self.experiment.total_frames))

    def on_train_end(self, training_td, group):
        self.calls.append((group, len(training_td), sorted(training_td.keys())))

    def on_evaluation_end(self, rollouts):
        self.calls.append(("evaluation", len(rollouts), rollouts[0]["agent_1", "action"].shape))

    def on_state_dict(self, state_dict):
        self.calls.append(("checkpoint", self.experiment.n_iters_performed))


@pytest.mark.parametrize(
    ("settings", "calls"),
    [("algorithm=ippo", 9), (SAC, 9), (DDPG, 9), (f"{DDPG} experiment.loggers=[] experiment.create_json=false", 8)],
)
def test_fast_and_stock_loops_log_the_same_series_and_call_the_same_hooks(tmp_path, settings, calls):
    seen = {}
    for loop in "auto", "stock":
        words = *settings.split(), f"learner.loop={loop}", "task.validation=[2014-11-01,2014-11-10]"
        experiment(tmp_path / loop, *words, callbacks=[recorder := Recorder()]).run()
        logs = [path for path in (tmp_path / loop).glob("logs/scalars/*") if "_info_" not in path.name]
        seen[loop] = recorder.calls, {path.name: len(path.read_text().splitlines()) for path in logs}
    assert seen["auto"] == seen["stock"]
    assert len(seen["auto"][0]) == calls


def test_the_direct_learner_calls_every_hook_too(tmp_path):
    experiment(tmp_path, LOOPS["direct"], callbacks=[recorder := Recorder()]).run()
    batch = ["batch", GROUP, "agent_1"]
    assert [call[0] for call in recorder.calls] == ["setup", *batch, "evaluation", *batch, "checkpoint"]
    assert recorder.calls[0] == ("setup", True)


def test_a_finished_training_leaves_no_log_open(tmp_path):
    experiment(tmp_path).run()
    assert list(tmp_path.glob("logs/scalars/*.csv"))
    assert not [file for file in psutil.Process().open_files() if file.path.startswith(str(tmp_path))]
