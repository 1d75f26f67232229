"""rejax's fully jitted PPO on the thesis's workload: `rejax_peer.py RUNS ENVS`. Prints frames, and their seconds.

A run is two vmapped single-agent learners with no diversity term, which is a little less work than IPPO.
"""

import sys
import time

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces
from rejax import PPO

ASSETS, WINDOW, DAYS = 11, 60, 2020
BATCH, MINIBATCHES = 8064, 126  # rejax takes no short minibatch
RETURNS = 0.01 * jax.random.normal(jax.random.PRNGKey(0), (DAYS + WINDOW + 1, ASSETS))


@struct.dataclass
class State(environment.EnvState):
    weights: jax.Array
    a: jax.Array
    b: jax.Array


@struct.dataclass
class Params(environment.EnvParams):
    max_steps_in_episode: int = DAYS


class Sectors(environment.Environment):
    default_params = Params()

    def observe(self, state):
        window = jax.lax.dynamic_slice(RETURNS, (state.time, 0), (WINDOW, ASSETS))
        return jnp.concatenate([state.weights, window.ravel(), jnp.zeros(3)])

    def reset_env(self, key, params):
        state = State(time=0, weights=jnp.full(ASSETS, 1 / ASSETS), a=jnp.float32(0), b=jnp.float32(1e-4))
        return self.observe(state), state

    def step(self, key, state, action, params=None):
        weights = jax.nn.softmax(action)
        earned = weights @ RETURNS[state.time + WINDOW]
        da, db = earned - state.a, earned * earned - state.b
        reward = (state.b * da - 0.5 * state.a * db) / (state.b - state.a**2) ** 1.5
        state = State(time=state.time + 1, weights=weights, a=state.a + da / 252, b=state.b + db / 252)
        over = state.time >= DAYS

        def restart(fresh, old):
            return jax.lax.select(over, jnp.asarray(fresh, old.dtype), old)

        return *jax.tree.map(restart, self.reset_env(key, params), (self.observe(state), state)), reward, over, {}

    def action_space(self, params=None):
        return spaces.Box(-1.0, 1.0, (ASSETS,))

    def observation_space(self, params):
        return spaces.Box(-jnp.inf, jnp.inf, (ASSETS * (WINDOW + 1) + 3,))


runs, envs = map(int, sys.argv[1:])
frames = BATCH * max(2, 12 // runs)
ppo = PPO.create(
    env=Sectors(),
    env_params=Params(),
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
