"""What an experiment's algorithm and models imply for its task and its loop."""

import copy

from benchmarl.algorithms import IppoConfig, MappoConfig
from benchmarl.experiment import Experiment
from benchmarl.models import EnsembleModelConfig

from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.errors import InputError
from benchmarl_pm.training.direct import DirectConfig
from benchmarl_pm.training.fast.coverage import obstacle


def fit_task(experiment: Experiment) -> PortfolioClass:
    """The experiment's task, with the agents in one group if they share anything, and a state if a critic reads it."""
    algorithm, given = experiment.algorithm_config, experiment.task
    sharing = experiment.config.share_policy_params or getattr(algorithm, "share_param_critic", False)
    # A central Q-function sees the actions of its own group only.
    together = (
        given.config["one_group"] or sharing or (algorithm.has_centralized_critic() and not algorithm.on_policy())
    )
    if together and given.config["n_agents"] > 1 and isinstance(experiment.model_config, EnsembleModelConfig):
        raise InputError("learner.models needs agents that share no group, parameters or central Q-function")
    task = copy.copy(given)
    config = given.config | {"one_group": together and given.config["n_agents"] > 1}
    PortfolioClass.__init__(task, given.name, config, given.arena)
    task.with_state = algorithm.has_centralized_critic()
    return task


def choose_loop(experiment: Experiment) -> tuple[str, str | None]:
    """The loop, and why if it is BenchMARL's though the fast one was wanted."""
    algorithm, learner, config = experiment.algorithm_config, experiment.learner_config, experiment.config
    is_ppo = isinstance(algorithm, IppoConfig | MappoConfig)
    if learner.normalize_advantage and not is_ppo:
        raise InputError("learner.normalize_advantage applies to PPO alone: this algorithm has no advantages")
    if learner.keep_best and not (config.evaluation and (config.loggers or config.create_json)):
        raise InputError("learner.keep_best needs experiment.evaluation, and a logger or experiment.create_json")
    if isinstance(algorithm, DirectConfig):
        if learner.loop == "stock":
            raise InputError("algorithm=direct has a loop of its own: leave learner.loop=auto")
        return "direct", None
    if learner.loop == "stock" or not is_ppo:
        return "stock", None
    missing = obstacle(experiment)
    return ("stock", f"The fast learner does not cover {missing}.") if missing else ("fast", None)
