"""How `format_1.tar.xz` was written. Run it from an empty folder /example, with commit 7f6db18 on PYTHONPATH."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd

MARKET = (
    "data=synthetic task.tickers=[A,B,C,D] task.history_days=120 task.cost_bps=5 task.rate=RATE "
    "task.train=[2014-01-01,2014-09-30] task.validation=[2014-11-01,2014-12-31] task.test=[2015-01-01,2015-03-31]"
)
LEARNER = (
    "task.lookback=3 task.episode_length=10 model.num_cells=[4] critic_model.num_cells=[4] experiment.lr=0.01 "
    "experiment.max_n_frames=200 experiment.on_policy_collected_frames_per_batch=100 experiment.checkpoint_interval=100"
)
ROLLING = "protocol.seeds=2 protocol.windows=3 protocol.train_months=10 protocol.validation_months=2"
LEARNERS = {
    "fast": "task.cash=true task.factors=[factor.csv]",
    "stock": "learner.loop=stock task.rebalance=weekly task.execution_lag=1",
    "direct": "algorithm=direct task.trade_rate=0.5",
    "rolling": f"protocol=rolling {ROLLING} protocol.test_months=1",
}
RUNS = {name: f"{LEARNER} {settings}" for name, settings in LEARNERS.items()} | {
    "hierarchy": "algorithm=hierarchical algorithm.lookback=60 algorithm.policy.run=direct task.rebalance=weekly"
}
YAHOO = "data=yahoo data.cache=cache task.tickers=[ZZZ,YYY] task.benchmark=null task.vix=null algorithm=equal_weight"
YAHOO += " task.history_days=30 task.train=[2023-02-01,2023-06-30] task.validation=[2023-07-01,2023-08-31]"
YAHOO += " task.test=[2023-09-01,2023-12-31]"


def killed(name):
    """The process dies after its first checkpoint or, if it trains nothing, before it writes its results."""
    from benchmarl_pm.pipeline import job
    from benchmarl_pm.training import checkpoint

    add = checkpoint.add
    checkpoint.add = lambda *arguments: (add(*arguments), os._exit(0))
    job.write_results = lambda *arguments: os._exit(0)
    job.launch(*f"{MARKET} {RUNS[name]}".split(), folder=f"{name}_interrupted")


def main():
    from curl_cffi import requests

    from benchmarl_pm import launch, predict
    from tests.market.test_yahoo import Yahoo

    days = pd.bdate_range("2013-09-01", "2015-03-31", name="date")
    pd.DataFrame(np.random.default_rng(0).normal(size=(len(days), 4)).round(2), days, [*"ABCD"]).to_csv("factor.csv")
    expected = {}
    for name, settings in RUNS.items():
        launch(*f"{MARKET} {settings}".split(), folder=name)
        expected[name] = predict(name, date="2015-03-31").weights.to_dict()
        subprocess.run([sys.executable, __file__, name], check=True)
    Path("predictions.json").write_text(json.dumps(expected, indent=2))

    server = Yahoo("cache")
    server.prices = server.prices.set_axis(["ZZZ", "YYY", "XXX"], axis=1)
    requests.Session.request = lambda _, *arguments, **options: server.request(*arguments, **options)
    launch(*YAHOO.split(), folder="yahoo")

    def anonymous(entry):
        """Pictures would be nine tenths of the archive, so only one run keeps them."""
        if entry.name.endswith((".png", ".html")) and not entry.name.startswith("yahoo"):
            return None
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(Path(__file__).with_name("format_1.tar.xz"), "w:xz") as archive:
        for path in sorted(Path().iterdir()):
            archive.add(path, filter=anonymous)


if __name__ == "__main__":
    killed(sys.argv[1]) if sys.argv[1:] else main()
