"""rejax's fully jitted PPO on the thesis's workload: `rejax_peer.py RUNS ENVS [plain]`. Prints frames and seconds.

A run is two single-agent learners with no diversity term, which is a little less work than IPPO.
"""

import sys

from jax_clock import report
from jax_env import DAYS, Sectors
from rejax import PPO

BATCH, MINIBATCHES = 8064, 126  # rejax takes no short minibatch

runs, envs = map(int, sys.argv[1:3])
frames = BATCH * max(2, 12 // runs)
ppo = PPO.create(
    env=Sectors(length=DAYS),
    num_envs=envs,
    num_steps=BATCH // envs,
    num_epochs=2,
    num_minibatches=MINIBATCHES,
    total_timesteps=frames,
    eval_freq=frames,
    skip_initial_evaluation=True,
    agent_kwargs={"activation": "tanh", "hidden_layer_sizes": (64, 64)},
)
train = ppo.replace(eval_callback=lambda *_: ()).train


def trained(key):
    state = train(key)[0]
    return state.actor_ts.params, state.critic_ts.params


report(trained, 2 * runs, frames * runs)
