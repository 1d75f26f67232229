"""rejax's fully jitted PPO on the thesis's workload: `rejax_peer.py RUNS ENVS`. Prints frames, and their seconds.

A run is two vmapped single-agent learners with no diversity term, which is a little less work than IPPO.
"""

import sys
import time

import jax
from jax_env import DAYS, Sectors
from rejax import PPO

BATCH, MINIBATCHES = 8064, 126  # rejax takes no short minibatch

runs, envs = map(int, sys.argv[1:])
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
keys = jax.random.split(jax.random.PRNGKey(0), 2 * runs)
train = jax.jit(jax.vmap(ppo.replace(eval_callback=lambda *_: ()).train)).lower(keys).compile()
start = time.perf_counter()
jax.block_until_ready(train(keys))
print(frames * runs, time.perf_counter() - start)
