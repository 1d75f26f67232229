"""Recurrent PPO in jitted JAX, after PureJaxRL: `jax_recurrent_peer.py gru|lstm`. Prints frames, and their seconds.

As in BenchMARL, the actor and the critic each have a cell of their own, and a minibatch is one whole episode.
"""

import sys

import jax
import jax.numpy as jnp
import optax
from jax.scipy.stats import norm
from jax_clock import report
from jax_env import EPISODE, Sectors
from jax_layers import clipped_adam, dense, layers, mlp

AGENTS, ENVS, HIDDEN, BATCHES = 2, 101, 64, 4
UPDATES = 2 * 127  # two epochs of ceil(8080 / 64)
GAMMA, LAMBDA, CLIP, ENTROPY = 0.9, 0.9, 0.2, 0.035


def gru(memory, from_input, from_hidden):
    (reset, keep, new), (own_reset, own_keep, own_new) = jnp.split(from_input, 3, -1), jnp.split(from_hidden, 3, -1)
    reset, keep = jax.nn.sigmoid(reset + own_reset), jax.nn.sigmoid(keep + own_keep)
    return (keep * memory[0] + (1 - keep) * jnp.tanh(new + reset * own_new),)


def lstm(memory, from_input, from_hidden):
    write, keep, new, read = jnp.split(from_input + from_hidden, 4, -1)
    state = jax.nn.sigmoid(keep) * memory[1] + jax.nn.sigmoid(write) * jnp.tanh(new)
    return jax.nn.sigmoid(read) * jnp.tanh(state), state


cell, GATES, MEMORIES = {"gru": (gru, 3, 1), "lstm": (lstm, 4, 2)}[sys.argv[1]]
env, optimiser = Sectors(), clipped_adam(6e-4)


def network(key, outputs):
    keys = jax.random.split(key, 3)
    return {
        "input": dense(keys[0], *env.observation_space().shape, GATES * HIDDEN),
        "hidden": dense(keys[1], HIDDEN, GATES * HIDDEN),
        "head": layers(keys[2], HIDDEN, HIDDEN, outputs),
    }


def blank(*shape):
    return (jnp.zeros((*shape, HIDDEN)),) * MEMORIES


def unroll(params, observations):
    """(steps, ..., observed values) to (steps, ..., outputs). Only the cell is inside the scan."""

    def step(memory, from_input):
        memory = cell(memory, from_input, mlp([params["hidden"]], memory[0]))
        return memory, memory[0]

    _, hidden = jax.lax.scan(step, blank(*observations.shape[1:-1]), mlp([params["input"]], observations))
    return mlp(params["head"], hidden)


def gaussian(outputs):
    mean, raw_scale = jnp.split(outputs, 2, -1)
    return mean, jax.nn.softplus(raw_scale + 0.54)  # 1 at 0


def collect(actor, key):
    """One episode in each env, by (step, env). An action is the tanh of its draw."""

    def step(carry, noise):
        observation, state, memory = carry
        memory = cell(memory, mlp([actor["input"]], observation), mlp([actor["hidden"]], memory[0]))
        mean, scale = gaussian(mlp(actor["head"], memory[0]))
        draw = mean + scale * noise
        following, state, reward, *_ = jax.vmap(env.step, (None, 0, 0))(key, state, jnp.tanh(draw))
        return (following, state, memory), (observation, draw, norm.logpdf(draw, mean, scale).sum(-1), reward)

    reset_key, noise_key = jax.random.split(key)
    opening = jax.vmap(env.reset_env, (0, None))(jax.random.split(reset_key, ENVS), None)
    return jax.lax.scan(step, (*opening, blank(ENVS)), jax.random.normal(noise_key, (EPISODE, ENVS, env.assets)))[1]


def advantages(rewards, values):
    """GAE. The last step's own value stands in for the one after it."""

    def step(later, error):
        advantage = error + GAMMA * LAMBDA * later
        return advantage, advantage

    errors = rewards + GAMMA * jnp.concatenate([values[1:], values[-1:]]) - values
    return jax.lax.scan(step, jnp.zeros(ENVS), errors, reverse=True)[1]


def actor_loss(actor, observations, draws, old_log_probs, advantage, noise):
    mean, scale = gaussian(unroll(actor, observations))
    ratio = jnp.exp(norm.logpdf(draws, mean, scale).sum(-1) - old_log_probs)
    gain = jnp.minimum(ratio * advantage, ratio.clip(1 - CLIP, 1 + CLIP) * advantage)
    sample = mean + scale * noise  # a squashed Gaussian's entropy has no closed form
    entropy = (jnp.log(scale) - 2 * (sample + jax.nn.softplus(-2 * sample))).sum(-1)
    return -(gain + ENTROPY * entropy).mean()


def critic_loss(critic, observations, targets):
    return ((unroll(critic, observations)[:, 0] - targets) ** 2).mean()


def descend(loss, learner, *minibatch):
    params, moments = learner
    steps, moments = optimiser.update(jax.grad(loss)(params, *minibatch), moments)
    return optax.apply_updates(params, steps), moments


def iterate(learners, key):
    collect_key, order_key, noise_key = jax.random.split(key, 3)
    (actor, _), (critic, _) = learners
    observations, draws, log_probs, rewards = collect(actor, collect_key)
    values = unroll(critic, observations)[..., 0]
    advantage = advantages(rewards, values)
    batch = observations, draws, log_probs, advantage, advantage + values

    def update(learners, chosen):
        episode, noise = chosen
        seen, *acted, targets = (column[:, episode] for column in batch)
        actor = descend(actor_loss, learners[0], seen, *acted, noise)
        return (actor, descend(critic_loss, learners[1], seen, targets)), None

    order = jax.random.permutation(order_key, UPDATES) % ENVS
    return jax.lax.scan(update, learners, (order, jax.random.normal(noise_key, (UPDATES, EPISODE, env.assets))))


def train(key):
    actor_key, critic_key, key = jax.random.split(key, 3)
    networks = network(actor_key, 2 * env.assets), network(critic_key, 1)
    learners = tuple((params, optimiser.init(params)) for params in networks)
    return jax.lax.scan(iterate, learners, jax.random.split(key, BATCHES))[0]


report(train, AGENTS, BATCHES * ENVS * EPISODE)
