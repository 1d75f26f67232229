"""The general learner's kernels share out their copies among threads, where that pays."""

from types import SimpleNamespace

import pytest
import torch

from benchmarl_pm.training.compiled import threads
from tests.making import experiment


def test_threads_rest_after_they_have_lost_time_and_are_then_tried_again(monkeypatch):
    clock, calls = SimpleNamespace(now=1.0, in_parallel=0.0006), []
    monkeypatch.setattr(threads.time, "perf_counter", lambda: clock.now)

    def kernel(in_parallel, arguments):
        calls.append(in_parallel)
        clock.now += clock.in_parallel if in_parallel else 0.001

    def share_in_parallel():
        calls.clear()
        for _ in range(1000):
            pool.run(kernel)
        return sum(calls) / len(calls)

    pool = threads.Threads()
    pool.count = 2
    assert share_in_parallel() > 0.99
    clock.in_parallel, started = 0.02, clock.now  # another program has taken a core
    assert share_in_parallel() < 0.01
    assert clock.now - started < 1.1
    clock.in_parallel = 0.0006
    assert share_in_parallel() > 0.6


@pytest.mark.parametrize("case", ["algorithm=isac model=layers/gru", "model=layers/asset_wise"])
def test_the_weights_do_not_depend_on_the_threads(tmp_path, monkeypatch, case):
    def trained(name):
        run = experiment(tmp_path / name, *case.split())
        run.run()
        return torch.cat([each.detach().flatten() for loss in run.losses.values() for each in loss.parameters()])

    alone = trained("alone")
    monkeypatch.setattr(threads.Threads, "run", lambda self, kernel, *arguments: kernel(True, arguments))
    assert torch.equal(trained("in parallel"), alone)
