"""An MLP in one flat buffer: its forward pass, its backward pass and Adam."""

from typing import NamedTuple

import numpy as np

from benchmarl_pm.training.compiled.adam import Adam, step
from benchmarl_pm.training.compiled.arithmetic import (
    ROWS,
    aligned_zeros,
    copy_into,
    f32,
    inlined,
    kernel,
    multiply,
    tanh,
)

CHUNK = 64  # frames passed through the layers at a time, so that their activations stay in cache


class Net(NamedTuple):
    """A layer is its (inputs, outputs) matrix and then a row of biases, both padded with zeros that stay zero."""

    layers: np.ndarray  # a row per layer: offset, inputs, outputs
    relu: bool  # otherwise tanh
    weights: np.ndarray
    gradient: np.ndarray
    first_moment: np.ndarray  # Adam's moving mean of the gradient
    second_moment: np.ndarray  # and of its square
    steps: np.ndarray  # Adam's step count, as one element


class Frames(NamedTuple):
    """Flat observations, unassembled: a frame is its holdings and the row of the market's tables that it sees."""

    holdings: np.ndarray  # (frames, values)
    closes: np.ndarray  # (frames,)
    returns: np.ndarray  # (bars × assets,), newest bar first, so that a look-back is one slice
    now: np.ndarray  # (bars, values): features and signals
    window: int  # values that the look-back takes up in an observation
    visible: int  # those of them that this agent sees; the rest are 0


class Memo(NamedTuple):
    """The market's part of a net's first layer at each close. It holds only until the net's weights change."""

    known: np.ndarray  # (bars,)
    sums: np.ndarray  # (bars, width), biases included

    @classmethod
    def blank(cls, net: Net, bars: int) -> Memo:
        return cls(np.zeros(bars, bool), np.empty((bars, net.layers[0, 2]), f32))


@kernel
def layer(net: Net, buffer: np.ndarray, index: int) -> np.ndarray:
    """A layer's part of one of the net's buffers, as (inputs + 1, outputs)."""
    offset, inputs, outputs = net.layers[index]
    return buffer[offset : offset + (inputs + 1) * outputs].reshape(inputs + 1, outputs)


@kernel
def workspace(net: Net) -> list[np.ndarray]:
    """Room for a chunk's input and each layer's output."""
    space = [aligned_zeros(CHUNK * net.layers[0, 1]).reshape(CHUNK, -1)]
    for width in net.layers[:, 2]:
        space.append(aligned_zeros(CHUNK * width).reshape(CHUNK, -1))
    return space


@inlined
def _padded(rows: int) -> int:
    return -(-rows // ROWS) * ROWS


@kernel
def _assemble(frames: Frames, chosen: np.ndarray, inputs: np.ndarray) -> None:
    own, bars = frames.holdings.shape[1], len(frames.now)
    assets = len(frames.returns) // bars
    for row, frame in enumerate(chosen):
        close = frames.closes[frame]
        newest = (bars - 1 - close) * assets
        copy_into(inputs[row], frames.holdings[frame])
        copy_into(inputs[row, own:], frames.returns[newest : newest + frames.visible])
        copy_into(inputs[row, own + frames.window :], frames.now[close])


@kernel
def _apply(weights: np.ndarray, inputs: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        copy_into(out[row], weights[-1])
    multiply(out, inputs, weights[:-1], True)


@kernel
def _after_first_layer(net: Net, rows: int, values: list[np.ndarray]) -> None:
    for index in range(1, len(net.layers)):
        flat = values[index][:rows].reshape(-1)
        for i in range(len(flat)):
            flat[i] = (f32(0) if flat[i] < 0 else flat[i]) if net.relu else tanh(flat[i])
        _apply(layer(net, net.weights, index), values[index], values[index + 1][:rows])


@kernel
def forward(net: Net, frames: Frames, chosen: np.ndarray, values: list[np.ndarray]) -> None:
    """Pass up to `CHUNK` chosen frames through the net, into the first rows of `values`."""
    rows = _padded(len(chosen))
    _assemble(frames, chosen, values[0])
    _apply(layer(net, net.weights, 0), values[0], values[1][:rows])
    _after_first_layer(net, rows, values)


@kernel
def backward(net: Net, count: int, values: list[np.ndarray], slopes: list[np.ndarray], add: bool) -> None:
    """Carry the loss's slopes in the outputs, `slopes[-1]`, back into `net.gradient`; onto it if `add`."""
    rows = _padded(count)
    for index in range(len(net.layers) - 1, -1, -1):
        gradient, slope = layer(net, net.gradient, index), slopes[index + 1]
        multiply(gradient[:-1], values[index].T, slope[:count], add)
        biases = gradient[-1]
        if not add:
            biases[:] = 0
        for row in range(count):
            for j in range(len(biases)):
                biases[j] += slope[row, j]
        if index:
            transposed = np.ascontiguousarray(layer(net, net.weights, index)[:-1].T)
            multiply(slopes[index][:rows], slope, transposed, False)
            below, active = slopes[index][:rows].reshape(-1), values[index].reshape(-1)
            for i in range(len(below)):
                below[i] *= f32(active[i] > 0) if net.relu else f32(1) - active[i] * active[i]


@kernel
def descend(net: Net, adam: Adam) -> float:
    return step(net.weights, net.gradient, net.first_moment, net.second_moment, net.steps, adam)


@kernel
def _memorise(net: Net, frames: Frames, memo: Memo, values: list[np.ndarray]) -> None:
    fresh, count = np.empty(len(frames.closes), np.int64), 0
    for frame, close in enumerate(frames.closes):
        if not memo.known[close]:
            memo.known[close], fresh[count], count = True, frame, count + 1
    for start in range(0, count, CHUNK):
        chosen = fresh[start : min(start + CHUNK, count)]
        _assemble(frames, chosen, values[0])
        values[0][:, : frames.holdings.shape[1]] = 0
        _apply(layer(net, net.weights, 0), values[0], values[1][: _padded(len(chosen))])
        for row, frame in enumerate(chosen):
            copy_into(memo.sums[frames.closes[frame]], values[1][row])


@kernel
def outputs(net: Net, frames: Frames, memo: Memo, width: int) -> np.ndarray:
    """The first `width` outputs for every frame. Frames at one close differ only in holdings, and share the rest."""
    values, (total, own) = workspace(net), frames.holdings.shape
    _memorise(net, frames, memo, values)
    result = np.empty((total, width), f32)
    for start in range(0, total, CHUNK):
        count = min(CHUNK, total - start)
        for row in range(count):
            copy_into(values[0][row], frames.holdings[start + row])
            copy_into(values[1][row], memo.sums[frames.closes[start + row]])
        multiply(values[1][: _padded(count)], values[0], layer(net, net.weights, 0)[:own], True)
        _after_first_layer(net, _padded(count), values)
        for row in range(count):
            copy_into(result[start + row], values[-1][row, :width])
    return result
