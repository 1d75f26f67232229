"""The asset-wise network, forward and back, for every copy in a stack of weights.

It takes a few frames at a time, as a matrix with a row for each feature and a column for each frame and asset. That
stays in the cache, so the way back computes the activations again and nothing is stored between the two.
"""

from typing import Any

import numpy as np

from benchmarl_pm.env.observation import ABSENT
from benchmarl_pm.training.compiled.arithmetic import (
    aligned_zeros,
    copy_into,
    f32,
    kernel,
    multiply,
    tanh,
)
from benchmarl_pm.training.compiled.dense import INPUTS, bias, matrix, read_by
from benchmarl_pm.training.compiled.threads import for_each

READ, OWN, CONTEXT, DECIDE = range(4)  # the rows of `layers`
_COLUMNS = 256  # at a time, or one frame's if they are more


@kernel
def _room(rows: int, frames: int, assets: int) -> np.ndarray:
    width = (-(-frames * assets // 64) | 1) * 64  # an odd number of tiles, so that rows do not collide in the cache
    return aligned_zeros(rows * width).reshape(rows, width)


@kernel
def _activate(
    row: Any, layers: Any, market: Any, holdings: Any, actions: Any, start: int, inputs: Any, codes: Any, hidden: Any
) -> np.ndarray:
    """Fills in `inputs`, `codes` and `hidden` for the frames from `start`. Returns each frame's mean code."""
    assets, width = market.shape[2], len(codes)
    frames = min(max(1, _COLUMNS // assets), len(holdings) - start)
    for frame in range(frames):
        feature, at = 0, start + frame
        for part in holdings[at], market[at % len(market)], actions[at]:
            for values in range(len(part)):
                copy_into(inputs[feature + values, frame * assets :], part[values])
            feature += len(part)

    multiply(codes, matrix(row, layers[READ]).T, inputs, False)
    means, used = np.empty((frames, width), f32), frames * assets
    shares = _presence(holdings[start : start + frames])
    for unit in range(width):
        line, shift = codes[unit], bias(row, layers[READ])[unit]
        for i in range(-(-used // 64) * 64):
            line[i] = tanh(line[i] + shift)
        for frame in range(frames):
            means[frame, unit] = _dot(line[frame * assets : (frame + 1) * assets], shares[frame])

    multiply(hidden, matrix(row, layers[OWN]).T, codes, False)
    on_means = matrix(row, layers[CONTEXT])
    context = np.empty((frames, on_means.shape[1]), f32)
    multiply(context, means, on_means, False)
    for unit in range(width):
        line, shift = hidden[unit], bias(row, layers[OWN])[unit]
        for frame in range(frames):
            _shift(line[frame * assets : (frame + 1) * assets], context[frame, unit] + shift)
        for i in range(-(-used // 64) * 64):
            line[i] = tanh(line[i])
    return means


@kernel
def _sum(values: np.ndarray) -> np.float32:
    total = f32(0)
    for i in range(len(values)):
        total += values[i]
    return total


@kernel
def _dot(values: np.ndarray, others: np.ndarray) -> np.float32:
    total = f32(0)
    for i in range(len(values)):
        total += values[i] * others[i]
    return total


@kernel
def _presence(holdings: np.ndarray) -> np.ndarray:
    """As `observation.presence`, by (frame, asset)."""
    shares = np.empty((len(holdings), holdings.shape[2]), f32)
    for frame in range(len(shares)):
        for asset in range(shares.shape[1]):
            shares[frame, asset] = holdings[frame, 0, asset] > ABSENT
        shares[frame] /= max(_sum(shares[frame]), f32(1))
    return shares


@kernel
def _shift(values: np.ndarray, by: np.float32) -> None:
    for i in range(len(values)):
        values[i] += by


@for_each
def forward(copy: int, weights: Any, layers: Any, market: Any, holdings: Any, actions: Any, outputs: Any) -> None:
    """The last four are by (seed or copy, frame, feature, asset)."""
    row, shown = weights[copy], read_by(copy, weights, market)
    held, acted = read_by(copy, weights, holdings), read_by(copy, weights, actions)
    frames, n_outputs, assets = outputs.shape[1:]
    step, width = min(frames, max(1, _COLUMNS // assets)), layers[OWN, INPUTS]
    inputs, decided = _room(layers[READ, INPUTS], step, assets), _room(n_outputs, step, assets)
    codes, hidden = _room(width, step, assets), _room(width, step, assets)
    for start in range(0, frames, step):
        means = _activate(row, layers, shown, held, acted, start, inputs, codes, hidden)
        multiply(decided, matrix(row, layers[DECIDE]).T, hidden, False)
        for output in range(n_outputs):
            _shift(decided[output], bias(row, layers[DECIDE])[output])
            for frame in range(len(means)):
                copy_into(outputs[copy, start + frame, output], decided[output, frame * assets : (frame + 1) * assets])


@for_each
def backward(
    copy: int,
    weights: np.ndarray,
    layers: np.ndarray,
    market: np.ndarray,
    holdings: np.ndarray,
    actions: np.ndarray,
    by_outputs: np.ndarray,
    gradient: np.ndarray,
    add: bool,
    by_holdings: np.ndarray,
    by_actions: np.ndarray,
) -> None:
    """Fills in `gradient`, `by_holdings` and `by_actions`, unless they are empty. It may `add` to the first."""
    row, shown = weights[copy], read_by(copy, weights, market)
    held, acted = read_by(copy, weights, holdings), read_by(copy, weights, actions)
    frames, n_outputs, assets = by_outputs.shape[1:]
    step, width, features = min(frames, max(1, _COLUMNS // assets)), layers[OWN, INPUTS], layers[READ, INPUTS]
    inputs, by_decided = _room(features, step, assets), _room(n_outputs, step, assets)
    codes, hidden, by_codes, by_hidden = [_room(width, step, assets) for _ in range(4)]
    if len(gradient) and not add:
        gradient[copy] = 0
    for start in range(0, frames, step):
        means = _activate(row, layers, shown, held, acted, start, inputs, codes, hidden)
        by_decided[:, len(means) * assets :] = 0  # so that the unused columns add nothing
        for output in range(n_outputs):
            for frame in range(len(means)):
                copy_into(by_decided[output, frame * assets :], by_outputs[copy, start + frame, output])

        multiply(by_hidden, matrix(row, layers[DECIDE]), by_decided, False)
        _through_tanh(by_hidden, hidden)
        multiply(by_codes, matrix(row, layers[OWN]), by_hidden, False)
        by_context, on_means = np.empty(means.shape, f32), matrix(row, layers[CONTEXT])
        shares = _presence(held[start : start + len(means)])
        for frame in range(len(means)):
            for unit in range(width):
                by_context[frame, unit] = _sum(by_hidden[unit, frame * assets : (frame + 1) * assets])
            for unit in range(width):
                by_mean = f32(0)
                for other in range(width):
                    by_mean += on_means[unit, other] * by_context[frame, other]
                line = by_codes[unit, frame * assets : (frame + 1) * assets]
                for asset in range(assets):
                    line[asset] += by_mean * shares[frame, asset]
        _through_tanh(by_codes, codes)

        if len(gradient):
            for layer, below, slope in (READ, inputs, by_codes), (OWN, codes, by_hidden), (DECIDE, hidden, by_decided):
                _add_gradient(matrix(gradient[copy], layers[layer]), bias(gradient[copy], layers[layer]), below, slope)
            by_weight = matrix(gradient[copy], layers[CONTEXT])
            for frame in range(len(means)):
                for unit in range(width):
                    for other in range(width):
                        by_weight[unit, other] += means[frame, unit] * by_context[frame, other]
        for by_own, first in (by_holdings, 0), (by_actions, features - actions.shape[2]):
            if len(by_own):
                by_rows = inputs[first : first + by_own.shape[2]]  # they have served
                multiply(by_rows, matrix(row, layers[READ])[first:], by_codes, False)
                for frame in range(len(means)):
                    for book in range(len(by_rows)):
                        copy_into(
                            by_own[copy, start + frame, book], by_rows[book, frame * assets : (frame + 1) * assets]
                        )


@kernel
def _through_tanh(slopes: np.ndarray, results: np.ndarray) -> None:
    slope, result = slopes.reshape(-1), results.reshape(-1)
    for i in range(len(slope)):
        slope[i] *= f32(1) - result[i] * result[i]


@kernel
def _add_gradient(by_weight: np.ndarray, by_bias: np.ndarray, below: np.ndarray, slope: np.ndarray) -> None:
    """by_weight += below @ slope.T, four rows of `below` at a time so that `slope` is read less often."""
    last = len(below) - 1
    for unit in range(len(slope)):
        by_bias[unit] += _sum(slope[unit])
        for k in range(0, len(below), 4):
            second, third, fourth = min(k + 1, last), min(k + 2, last), min(k + 3, last)
            a = b = c = d = f32(0)
            for i in range(slope.shape[1]):
                a, b = a + slope[unit, i] * below[k, i], b + slope[unit, i] * below[second, i]
                c, d = c + slope[unit, i] * below[third, i], d + slope[unit, i] * below[fourth, i]
            for offset, total in enumerate((a, b, c, d)):
                if k + offset <= last:
                    by_weight[k + offset, unit] += total
