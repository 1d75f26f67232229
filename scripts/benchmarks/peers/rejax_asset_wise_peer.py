"""rejax's PPO with the asset-wise network: `rejax_asset_wise_peer.py ASSETS BATCHES`. Prints frames, and seconds."""

import sys

import distrax
import jax
from flax import linen as nn
from jax_clock import report
from jax_env import PerAsset
from rejax import PPO
from rejax.networks import GaussianPolicy

AGENTS, HIDDEN = 2, 16
# Not our 80 steps, as rejax takes no short minibatch. The work for each frame is the same.
ENVS, STEPS, MINIBATCH = 25, 64, 64


class AssetNet(nn.Module):
    """(..., assets, features) to (..., assets, outputs). Each asset is read alone, then beside the mean of all."""

    outputs: int

    @nn.compact
    def __call__(self, rows):
        codes = nn.tanh(nn.Dense(HIDDEN)(rows))
        context = nn.Dense(HIDDEN, use_bias=False)(codes.mean(-2, keepdims=True))
        mixed = nn.tanh(nn.Dense(HIDDEN)(codes) + context)
        return nn.Dense(self.outputs, kernel_init=nn.initializers.normal(0.01))(mixed)


class Actor(GaussianPolicy):
    def setup(self):
        self.net = AssetNet(outputs=2)

    def _action_dist(self, rows):
        outputs = self.net(rows)
        scale = nn.softplus(outputs[..., 1] + 0.54)  # 1 at 0
        return distrax.MultivariateNormalDiag(outputs[..., 0], scale)


class Critic(nn.Module):
    @nn.compact
    def __call__(self, rows):
        return AssetNet(outputs=1)(rows).mean((-2, -1))


def train(key):
    ts = jax.lax.fori_loop(0, batches, lambda _, ts: ppo.train_iteration(ts), ppo.init_state(key))
    return ts.actor_ts.params, ts.critic_ts.params


assets, batches = map(int, sys.argv[1:])
settings = {"learning_rate": 6e-4, "gamma": 0.9, "gae_lambda": 0.9, "ent_coef": 0.035, "max_grad_norm": 5.0}
minibatches = ENVS * STEPS // MINIBATCH
ppo = PPO.create(env=PerAsset(assets), num_envs=ENVS, num_steps=STEPS, num_epochs=2, num_minibatches=minibatches)
ppo = ppo.replace(actor=Actor(assets, (-1, 1), (), None), critic=Critic(), **settings)
report(train, AGENTS, batches * ENVS * STEPS)
