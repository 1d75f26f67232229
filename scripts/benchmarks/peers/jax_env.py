"""The thesis's game for one agent, as a gymnax env on made-up returns. It has no diversity term."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments import environment, spaces

ASSETS, WINDOW, DAYS, EPISODE = 11, 60, 2020, 80
SIGNALS = 3


@struct.dataclass
class State(environment.EnvState):
    day: jax.Array
    holdings: jax.Array
    a: jax.Array  # the differential Sharpe ratio's two moments
    b: jax.Array


def made_up(*shape):
    return jnp.asarray(np.random.default_rng(0).standard_normal((DAYS + WINDOW + 1, *shape), "f4"))


class Sectors(environment.Environment):
    """An observation is the holdings, a window of returns and the market's signals: 674 values for 11 assets."""

    def __init__(self, assets=ASSETS, length=EPISODE):
        self.assets, self.length = assets, length
        self.first_days = DAYS - length + 1
        self.returns, self.signals = 0.01 * made_up(assets), made_up(SIGNALS)

    def __deepcopy__(self, memo):
        return self  # rejax copies its settings, and the tables never change

    def market(self, day):
        window = jax.lax.dynamic_slice_in_dim(self.returns, day, WINDOW)
        return jnp.concatenate([window.ravel(), self.signals[day]])

    def observe(self, state):
        return jnp.concatenate([state.holdings, self.market(state.day)])

    def opening(self, day):
        equal = jnp.full(self.assets, 1 / self.assets, jnp.float32)
        return State(time=jnp.int32(0), day=day, holdings=equal, a=jnp.float32(0), b=jnp.float32(1e-4))

    def trade(self, day, action):
        """The target weights, the day's return, and the holdings that the weights drift to."""
        weights, returns = jax.nn.softmax(action), self.returns[day + WINDOW]
        earned = (weights * returns).sum(-1, keepdims=True)
        return weights, earned[..., 0], weights * (1 + returns) / (1 + earned)

    def reset_env(self, key, params):
        state = self.opening(jax.random.randint(key, (), 0, self.first_days))
        return self.observe(state), state

    def step(self, key, state, action, params=None):
        """An episode starts where the last one ended, which saves a random draw at every step."""
        _, earned, holdings = self.trade(state.day, action)
        da, db = earned - state.a, earned * earned - state.b
        reward = (state.b * da - 0.5 * state.a * db) / (state.b - state.a**2) ** 1.5
        state = State(state.time + 1, state.day + 1, holdings, state.a + da / 252, state.b + db / 252)
        over, fresh = state.time >= self.length, self.opening(state.day % self.first_days)
        state = jax.tree.map(lambda new, old: jnp.where(over, new, old), fresh, state)
        return self.observe(state), state, reward, over, {}

    def action_space(self, params=None):
        return spaces.Box(-1.0, 1.0, (self.assets,))

    def observation_space(self, params=None):
        return spaces.Box(-jnp.inf, jnp.inf, jax.eval_shape(self.observe, self.opening(0)).shape)


class PerAsset(Sectors):
    """An observation has a row of 15 values for each asset, as under `model=layers/asset_wise`."""

    LAGS, FEATURES = 5, 9  # five features, two flags and two signals

    def __init__(self, assets):
        super().__init__(assets)
        self.features = made_up(assets, self.FEATURES)

    def observe(self, state):
        tilts = (state.holdings * self.assets - 1).clip(-1, 10)
        window = 50 * jax.lax.dynamic_slice_in_dim(self.returns, state.day + WINDOW - self.LAGS, self.LAGS)
        return jnp.concatenate([tilts[:, None], window.T, self.features[state.day]], -1)
