"""`general/gaussian.py` in one pass forward and one back. Loops run over flat arrays, so that they vectorise."""

import math

import numpy as np

from benchmarl_pm.training.compiled.arithmetic import copy_into, exp, f32, kernel, log, tanh
from benchmarl_pm.training.compiled.distribution import LOG_ROOT_2PI, Distribution, scale_of


@kernel
def forward(
    outputs: np.ndarray, noise: np.ndarray, earlier: np.ndarray, shift: float, floor: float, squashed: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The actions, their log density, that of any `earlier` draws, and a trace for `backward`."""
    frames, assets = len(outputs), outputs.shape[1] // 2
    trace, actions, terms = np.empty((3, len(noise)), f32), np.empty_like(noise), np.empty_like(noise)
    scale, stretch, z = trace[0], trace[1], trace[2]
    for frame in range(frames):
        copy_into(actions[frame * assets :], outputs[frame, :assets])
        copy_into(terms[frame * assets :], outputs[frame, assets:])
    distribution = Distribution(shift, floor, squashed)
    for i in range(len(noise)):
        scale[i], stretch[i] = scale_of(terms[i], distribution)
    for i in range(len(earlier)):
        z[i] = (earlier[i] - actions[i]) / scale[i]
    for i in range(len(noise)):
        actions[i] += scale[i] * noise[i]
        terms[i] = -log(scale[i]) - f32(LOG_ROOT_2PI)
    common = _by_frame(terms, frames)
    for i in range(len(earlier)):
        terms[i] = z[i] * z[i]
    earlier_density = common - f32(0.5) * _by_frame(terms[: len(earlier)], frames)
    for i in range(len(noise)):
        terms[i] = f32(0.5) * noise[i] * noise[i]
    if squashed:
        for i in range(len(noise)):
            twice = abs(actions[i] + actions[i])
            terms[i] += f32(math.log(4)) - twice - f32(2) * log(f32(1) + exp(-twice))  # log(1 − tanh²u)
            actions[i] = tanh(actions[i])
    return actions, common - _by_frame(terms, frames), earlier_density, trace


@kernel
def _by_frame(terms: np.ndarray, frames: int) -> np.ndarray:
    sums, rows = np.empty(frames, f32), terms.reshape(frames, len(terms) // frames)
    for frame in range(frames):
        total = f32(0)
        for j in range(rows.shape[1]):
            total += rows[frame, j]
        sums[frame] = total
    return sums


@kernel
def backward(
    noise: np.ndarray,
    actions: np.ndarray,
    trace: np.ndarray,
    squashed: bool,
    by_actions: np.ndarray,
    by_density: np.ndarray,
    by_earlier: np.ndarray,
) -> np.ndarray:
    """The slopes in the outputs. `by_actions` and `by_earlier` are empty where the loss does not depend on those."""
    frames, assets = len(by_density), len(noise) // len(by_density)
    scale, stretch, z = trace[0], trace[1], trace[2]
    by_loc, by_scale, weight = np.empty_like(noise), np.empty_like(noise), _by_asset(by_density, assets)
    for i in range(len(noise)):
        by_loc[i] = f32(2) * actions[i] * weight[i] if squashed else f32(0)
    for i in range(len(by_actions)):
        by_loc[i] += by_actions[i] * (f32(1) - actions[i] * actions[i] if squashed else f32(1))
    for i in range(len(noise)):
        by_scale[i] = (by_loc[i] * noise[i] - weight[i] / scale[i]) * stretch[i]
    weight = _by_asset(by_earlier, assets)
    for i in range(len(weight)):
        by_loc[i] += weight[i] * z[i] / scale[i]
        by_scale[i] += weight[i] * (z[i] * z[i] - f32(1)) / scale[i] * stretch[i]
    slopes = np.empty((frames, 2 * assets), f32)
    for frame in range(frames):
        copy_into(slopes[frame], by_loc[frame * assets : (frame + 1) * assets])
        copy_into(slopes[frame, assets:], by_scale[frame * assets : (frame + 1) * assets])
    return slopes


@kernel
def _by_asset(by_frame: np.ndarray, assets: int) -> np.ndarray:
    rows = np.empty((len(by_frame), assets), f32)
    for frame in range(len(by_frame)):
        for j in range(assets):
            rows[frame, j] = by_frame[frame]
    return rows.reshape(-1)
