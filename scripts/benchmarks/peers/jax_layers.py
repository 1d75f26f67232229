"""Dense layers and the optimiser, for the peers that are written in plain JAX."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import optax


def dense(key, inputs, outputs):
    bound = inputs**-0.5
    return jax.random.uniform(key, (inputs, outputs), minval=-bound, maxval=bound), jnp.zeros(outputs)


def layers(key, *widths):
    keys = jax.random.split(key, len(widths) - 1)
    return [dense(key, *shape) for key, shape in zip(keys, pairwise(widths), strict=True)]


def mlp(params, values):
    *hidden, (last_weight, last_bias) = params
    for weight, bias in hidden:
        values = jnp.tanh(values @ weight + bias)
    return values @ last_weight + last_bias


def clipped_adam(learning_rate):
    return optax.chain(optax.clip_by_global_norm(5.0), optax.adam(learning_rate, eps=1e-6))
