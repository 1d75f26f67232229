"""Timing the JAX peers. It gives JAX a device for each core, so import it before gymnax, which starts JAX."""

import math
import os
import sys
import time

import jax
import numpy as np

CORES = 1 if "plain" in sys.argv else len(os.sched_getaffinity(0))  # to spread the learners over
jax.config.update("jax_num_cpu_devices", CORES)


def report(train, learners, frames):
    """Runs `train(key)` for each learner, jitted whole. Prints the CPU seconds, then frames and their seconds.

    The learners are vmapped and spread over the cores. The argument `plain` leaves it at the vmap, which is the usual
    way, but leaves the cores partly idle.
    """
    keys = jax.random.split(jax.random.PRNGKey(0), learners)
    mesh, spread = jax.sharding.Mesh(jax.devices()[: math.gcd(learners, CORES)], "cores"), jax.P("cores")
    train_all = jax.shard_map(jax.vmap(train), mesh=mesh, in_specs=spread, out_specs=spread, check_vma=False)
    compiled = jax.jit(train_all).lower(keys).compile()
    start, cpu_start = time.perf_counter(), time.process_time()
    trained = jax.block_until_ready(compiled(keys))
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(trained)):
        raise RuntimeError("the peer's weights are not finite, so its time means nothing")
    print(f"{cpu_seconds:.2f} CPU seconds")
    print(frames, seconds)
