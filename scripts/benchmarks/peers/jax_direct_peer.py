"""The direct learner in jitted JAX: `jax_direct_peer.py SEEDS`. Prints the frames of all seeds, and their seconds."""

import sys

import jax
import jax.numpy as jnp
import optax
from jax_clock import report
from jax_env import EPISODE, Sectors
from jax_layers import clipped_adam, layers, mlp

AGENTS, ENVS, HIDDEN, UPDATES = 2, 25, 64, 50
DIVERSITY = 0.9
env, optimiser = Sectors(), clipped_adam(3e-3)


def play(actor, days):
    """One agent's target weights and returns, by (step, env). The market's part of the first layer is hoisted."""
    (weight, bias), *rest = actor
    from_market = jax.vmap(jax.vmap(env.market))(days) @ weight[env.assets :] + bias
    own_weight = weight[: env.assets]

    def step(holdings, now):
        day, market = now
        action = jnp.tanh(mlp(rest, jnp.tanh(market + holdings @ own_weight)))
        weights, earned, holdings = env.trade(day, action)
        return holdings, (weights, earned)

    return jax.lax.scan(step, jnp.full((ENVS, env.assets), 1 / env.assets), (days, from_market))[1]


def loss(actors, days):
    """The sum over the agents of the correlation penalty less the annualised Sharpe ratio."""
    weights, earned = jax.vmap(play, (0, None))(actors, days)
    sharpe = 252**0.5 * earned.mean(1) / jnp.sqrt(earned.var(1, ddof=1) + 1e-12)
    tilts = weights - weights.mean(-1, keepdims=True)
    first, second = tilts / jnp.linalg.norm(tilts, axis=-1, keepdims=True)
    penalty = abs((first * second).sum(-1)).mean()
    return (DIVERSITY * penalty - sharpe.mean(1)).sum()


def update(learners, first_days):
    actors, moments = learners
    gradients = jax.grad(loss)(actors, first_days + jnp.arange(EPISODE)[:, None])
    steps, moments = jax.vmap(optimiser.update)(gradients, moments)
    return (optax.apply_updates(actors, steps), moments), None


def train(key):
    actor_key, day_key = jax.random.split(key)
    widths = *env.observation_space().shape, HIDDEN, HIDDEN, env.assets
    actors = jax.vmap(lambda key: layers(key, *widths))(jax.random.split(actor_key, AGENTS))
    first_days = jax.random.randint(day_key, (UPDATES, ENVS), 0, env.first_days)
    return jax.lax.scan(update, (actors, jax.vmap(optimiser.init)(actors)), first_days)[0]


seeds = int(sys.argv[1])
report(train, seeds, seeds * UPDATES * ENVS * EPISODE)
