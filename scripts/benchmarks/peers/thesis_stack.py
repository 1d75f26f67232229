"""The thesis's own stack: the plain env under stock BenchMARL IPPO. Prints frames, and the seconds that they took."""

import tempfile
import time

import torch
from benchmarl.algorithms import IppoConfig
from benchmarl.environments import PettingZooClass
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from plain_env import DAYS, Sectors
from torchrl.envs import PettingZooWrapper

BATCH, BATCHES = 8080, 2


class SectorTask(PettingZooClass):
    def get_env_fun(self, num_envs, continuous_actions, seed, device):
        return lambda: PettingZooWrapper(Sectors(), categorical_actions=False, seed=seed)

    def supports_continuous_actions(self):
        return True

    def supports_discrete_actions(self):
        return False

    def has_render(self, env):
        return False

    def max_steps(self, env):
        return DAYS

    def state_spec(self, env):
        return None


config = ExperimentConfig.get_from_yaml()
config.share_policy_params, config.lr, config.gamma, config.loggers = False, 6e-4, 0.9, []
config.evaluation = config.create_json = False
config.on_policy_collected_frames_per_batch, config.max_n_frames = BATCH, BATCH * BATCHES
config.on_policy_minibatch_size, config.on_policy_n_minibatch_iters, config.on_policy_n_envs_per_worker = 64, 2, 4
algorithm = IppoConfig.get_from_yaml()
algorithm.entropy_coef, algorithm.share_param_critic = 0.035, False
model = MlpConfig(num_cells=[64, 64], layer_class=torch.nn.Linear, activation_class=torch.nn.Tanh)
with tempfile.TemporaryDirectory() as config.save_folder:
    experiment = Experiment(SectorTask("sectors", {}), algorithm, model, 0, config)
    start = time.perf_counter()
    experiment.run()
    print(BATCH * BATCHES, time.perf_counter() - start)
