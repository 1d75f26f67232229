"""rejax's SAC, TD3, or TD3 cut to DDPG: `rejax_off_policy_peer.py sac|td3|ddpg [plain]`. Prints frames and seconds.

The networks and updates are rejax's, and the loop around them is BenchMARL's: a batch of frames, then its updates.
`plain` takes rejax's own loop, which is slower: it ranks the whole buffer to sample each minibatch.
"""

import sys

import jax
import optax
from jax_clock import report
from jax_env import EPISODE, Sectors
from rejax import SAC, TD3

AGENTS, ENVS, UPDATES, BATCHES = 2, 50, 250, 5
FRAMES = BATCHES * ENVS * EPISODE
SETTINGS = {"num_envs": ENVS, "batch_size": 128, "buffer_size": FRAMES, "polyak": 0.995}
SETTINGS |= {"learning_rate": 6e-4, "gamma": 0.9, "max_grad_norm": 5.0}


class DDPG(TD3):
    """One critic, no noise in its target and no target actor, as in BenchMARL. TD3's own loss needs two critics."""

    def update(self, ts, minibatch):
        next_action = self.actor.apply(ts.actor_ts.params, minibatch.next_obs)
        next_value = self.vmap_critic(ts.critic_target_params, minibatch.next_obs, next_action)
        target = minibatch.reward + self.gamma * (1 - minibatch.done) * next_value

        def loss(params):
            return optax.l2_loss(self.vmap_critic(params, minibatch.obs, minibatch.action), target).mean()

        critic = ts.critic_ts.apply_gradients(grads=jax.grad(loss)(ts.critic_ts.params))
        return self.update_actor(ts.replace(critic_ts=critic), minibatch)


def create(name):
    tanh = {"activation": "tanh"}
    if name == "sac":
        return SAC.create(env=Sectors(), agent_kwargs=tanh, **SETTINGS)
    kind, own = (TD3, {"policy_delay": 1}) if name == "td3" else (DDPG, {"num_critics": 1})
    return kind.create(env=Sectors(), actor_kwargs=tanh, critic_kwargs=dict(tanh), **own, **SETTINGS)


def collect(_, ts):
    ts, transitions = learner.collect_transitions(ts)
    return ts.replace(replay_buffer=ts.replay_buffer.extend(transitions))


def iterate(_, ts):
    ts = jax.lax.fori_loop(0, EPISODE, collect, ts)
    buffer = ts.replay_buffer

    def update(ts, rows):
        ts = learner.update(ts, jax.tree.map(lambda column: column[rows], buffer.data))
        target = optax.incremental_update(ts.critic_ts.params, ts.critic_target_params, 1 - learner.polyak)
        return ts.replace(critic_target_params=target), None

    rng, key = jax.random.split(ts.rng)
    rows = jax.random.randint(key, (UPDATES, learner.batch_size), 0, buffer.num_entries)
    return jax.lax.scan(update, ts.replace(rng=rng), rows)[0]


def train(key):
    ts = jax.lax.fori_loop(0, BATCHES, iterate, learner.init_state(key))
    return ts.actor_ts.params, ts.critic_ts.params


def train_in_its_own_loop(key):
    own = learner.replace(num_envs=16, num_epochs=1, fill_buffer=0, total_timesteps=FRAMES, eval_freq=FRAMES)
    ts = own.replace(skip_initial_evaluation=True, eval_callback=lambda *_: ()).train(key)[0]
    return ts.actor_ts.params, ts.critic_ts.params


learner = create(sys.argv[1])
report(train_in_its_own_loop if "plain" in sys.argv else train, AGENTS, FRAMES)
