"""A GRU or an LSTM along whole sequences, and back. Arrays are by (copy, frame), and gates in torch's order."""

from typing import Any, NamedTuple

import numpy as np

from benchmarl_pm.training.compiled.arithmetic import exp, f32, inlined, kernel, tanh


class Trace(NamedTuple):
    """What the way back needs of the way forward."""

    hidden_before: np.ndarray
    gates: np.ndarray  # after their sigmoid or tanh
    kept: np.ndarray  # a GRU's new gate from the hidden state alone, or an LSTM's cell state


@inlined
def _sigmoid(x: Any) -> Any:
    return f32(1) / (f32(1) + exp(-x))


@kernel
def _add_product(sums: np.ndarray, vector: np.ndarray, matrix: np.ndarray) -> None:
    """sums += vector @ matrix, four rows at a time so that the sums are stored less often."""
    whole = len(vector) // 4 * 4
    for k in range(0, whole, 4):
        a, b, c, d = vector[k], vector[k + 1], vector[k + 2], vector[k + 3]
        for j in range(len(sums)):
            sums[j] += a * matrix[k, j] + b * matrix[k + 1, j] + c * matrix[k + 2, j] + d * matrix[k + 3, j]
    for k in range(whole, len(vector)):
        for j in range(len(sums)):
            sums[j] += vector[k] * matrix[k, j]


@kernel
def forward(
    from_input: np.ndarray, weight: np.ndarray, bias: np.ndarray, forgets: np.ndarray
) -> tuple[np.ndarray, Trace]:
    """The hidden states. `weight` is (copies, width, gates × width): three gates make a GRU, and four an LSTM."""
    (copies, frames, size), width = from_input.shape, weight.shape[1]
    shape = copies, frames, width
    hidden, trace = np.empty(shape, f32), Trace(np.empty(shape, f32), np.empty_like(from_input), np.empty(shape, f32))
    blank, sums = np.zeros(width, f32), np.empty(size, f32)
    for copy in range(copies):
        for frame in range(frames):
            is_first = forgets[copy, frame]
            before, x = (blank if is_first else hidden[copy, frame - 1]), from_input[copy, frame]
            gates, kept, after = trace.gates[copy, frame], trace.kept[copy, frame], hidden[copy, frame]
            for j in range(width):
                trace.hidden_before[copy, frame, j] = before[j]
            for j in range(size):
                sums[j] = bias[copy, j]
            _add_product(sums, before, weight[copy])
            if size == 3 * width:
                _gru(x, sums, before, gates, kept, after)
            else:
                _lstm(x, sums, blank if is_first else trace.kept[copy, frame - 1], gates, kept, after)
    return hidden, trace


@kernel
def _gru(x: Any, sums: Any, before: Any, gates: Any, hidden_new: Any, after: Any) -> None:
    width = len(before)
    for j in range(2 * width):
        gates[j] = _sigmoid(x[j] + sums[j])
    reset, update, new = gates[:width], gates[width : 2 * width], gates[2 * width :]
    input_new, summed_new = x[2 * width :], sums[2 * width :]
    for j in range(width):
        hidden_new[j] = summed_new[j]
    for j in range(width):
        new[j] = tanh(input_new[j] + reset[j] * summed_new[j])
    for j in range(width):
        after[j] = new[j] + update[j] * (before[j] - new[j])


@kernel
def _lstm(x: Any, sums: Any, cell_before: Any, gates: Any, cell: Any, after: Any) -> None:
    width = len(cell)
    for j in range(4 * width):
        sums[j] += x[j]
    for j in range(4 * width):
        gates[j] = _sigmoid(sums[j])
    enter, forget, new, show = gates.reshape(4, width)
    summed_new = sums[2 * width : 3 * width]
    for j in range(width):
        new[j] = tanh(summed_new[j])
    for j in range(width):
        cell[j] = forget[j] * cell_before[j] + enter[j] * new[j]
    for j in range(width):
        after[j] = show[j] * tanh(cell[j])


@kernel
def backward(
    slopes: np.ndarray, weight: np.ndarray, forgets: np.ndarray, trace: Trace
) -> tuple[np.ndarray, np.ndarray]:
    """The slopes in the gates' sums from the input, and from the hidden state. `weight` is transposed here."""
    (copies, frames, width), size = slopes.shape, weight.shape[1]
    by_input = np.empty((copies, frames, size), f32)
    by_hidden = np.empty_like(by_input) if size == 3 * width else by_input
    blank, in_hidden, in_cell = np.zeros(width, f32), np.zeros(width, f32), np.zeros(width, f32)
    for copy in range(copies):
        for frame in range(frames - 1, -1, -1):
            is_first, gates, kept = forgets[copy, frame], trace.gates[copy, frame], trace.kept[copy, frame]
            for j in range(width):
                in_hidden[j] += slopes[copy, frame, j]
            if size == 3 * width:
                before = trace.hidden_before[copy, frame]
                _gru_back(in_hidden, before, gates, kept, by_input[copy, frame], by_hidden[copy, frame])
            else:
                cell_before = blank if is_first else trace.kept[copy, frame - 1]
                _lstm_back(in_hidden, in_cell, cell_before, gates, kept, by_input[copy, frame])
            if is_first:
                in_hidden[:], in_cell[:] = 0, 0
            else:
                _add_product(in_hidden, by_hidden[copy, frame], weight[copy])
    return by_input, by_hidden


@kernel
def _gru_back(in_hidden: Any, before: Any, gates: Any, hidden_new: Any, by_input: Any, by_hidden: Any) -> None:
    """Leaves in `in_hidden` the slope that passes straight to the state before."""
    width, one = len(before), f32(1)
    reset, update, new = gates.reshape(3, width)
    by_reset, by_update, by_new = by_input.reshape(3, width)
    for j in range(width):
        by_new[j] = in_hidden[j] * (one - update[j]) * (one - new[j] * new[j])
    for j in range(width):
        by_update[j] = in_hidden[j] * (before[j] - new[j]) * update[j] * (one - update[j])
    for j in range(width):
        by_reset[j] = by_new[j] * hidden_new[j] * reset[j] * (one - reset[j])
    for j in range(2 * width):
        by_hidden[j] = by_input[j]
    by_hidden_new = by_hidden[2 * width :]
    for j in range(width):
        by_hidden_new[j] = by_new[j] * reset[j]
    for j in range(width):
        in_hidden[j] *= update[j]


@kernel
def _lstm_back(in_hidden: Any, in_cell: Any, cell_before: Any, gates: Any, cell: Any, by_sums: Any) -> None:
    """Leaves in `in_hidden` and `in_cell` the slopes that pass straight to the state before."""
    width, one = len(cell), f32(1)
    enter, forget, new, show = gates.reshape(4, width)
    by_enter, by_forget, by_new, by_show = by_sums.reshape(4, width)
    for j in range(width):
        shown = tanh(cell[j])
        by_show[j] = in_hidden[j] * shown * show[j] * (one - show[j])
        in_cell[j] += in_hidden[j] * show[j] * (one - shown * shown)
    for j in range(width):
        by_enter[j] = in_cell[j] * new[j] * enter[j] * (one - enter[j])
    for j in range(width):
        by_forget[j] = in_cell[j] * cell_before[j] * forget[j] * (one - forget[j])
    for j in range(width):
        by_new[j] = in_cell[j] * enter[j] * (one - new[j] * new[j])
    for j in range(width):
        in_cell[j] *= forget[j]
        in_hidden[j] = 0
