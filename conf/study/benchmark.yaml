title: The benchmark
question: >-
  Every algorithm, learned and classical, on four tasks, net of costs. Each learner trains once for each of five seeds, on the
  same number of frames, and is not tuned for any task. A classical strategy has no seed, and so has one run.

set: {protocol: split} # one training a run, so that the frames are the whole budget

groups:
  learned:
    set:
      experiment.max_n_frames: 40_000 # the budget: a multiple of 4,000, which is the off-policy learners' batch
      experiment.on_policy_collected_frames_per_batch: 2000
      task.lookback: 20 # a third of the default, since an update's time grows with it
    vary:
      task: # `cash` is each task's own, and is repeated since algorithm=ppo would change it
        sectors: {<<: &sectors {task: sector_pm, task.cost_bps: 5, task.rate: ^IRX}, task.cash: false}
        industries: {task: industries, task.cash: true}
        futures: {<<: &futures {task: futures, task.rebalance: weekly}, task.cash: false}
        shared_market: {<<: *sectors, task.impact: &impact 0.01, task.cash: false, task.shared_market: true, task.n_agents: 4}
      algorithm:
        ippo: {algorithm: ippo}
        mappo: {algorithm: mappo}
        isac: {algorithm: isac}
        masac: {algorithm: masac}
        iddpg: {algorithm: iddpg}
        maddpg: {algorithm: maddpg}
        direct: {algorithm: direct}
        ppo: {algorithm: ppo, task.n_agents: 1, experiment.on_policy_minibatch_size: 500}
      seed: [0, 1, 2, 3, 4]
  classical:
    vary:
      task:
        sectors: *sectors
        industries: {task: industries}
        futures: *futures
        shared_market: {<<: *sectors, task.impact: *impact} # one book, which pays the impact of its own trades
      algorithm:
        equal_weight: {algorithm: equal_weight}
        inverse_volatility: {algorithm: inverse_volatility}
        risk_parity: {algorithm: risk_parity}
        equal_risk: {algorithm: equal_risk}
        hrp: {algorithm: hrp}
        min_variance: {algorithm: min_variance}
        max_sharpe: {algorithm: max_sharpe}
        ledoit_wolf: {algorithm: ledoit_wolf}
        momentum: {algorithm: momentum}
        trend: {algorithm: trend}
        hierarchical: {algorithm: hierarchical}

small:
  set:
    data: synthetic
    task.tickers: [A, B, C]
    task.train: [2013-01-01, 2013-12-31]
    task.validation: [2014-12-01, 2014-12-31]
    task.test: [2015-01-01, 2015-03-31]
    experiment.on_policy_collected_frames_per_batch: 160
    experiment.max_n_frames: 160
  vary: {task: [sectors, shared_market], algorithm: [direct, equal_weight], seed: [0, 1]}

newcomer: algorithm # --new sets one more beside the scores in benchmark.csv

labels: {sectors: Sectors, sector_pm: Sectors, industries: Industries, futures: Futures, shared_market: Shared market}

sections:
  By task:
    - kind: table
      name: sharpe
      caption: The test Sharpe ratio, after costs.
      values: sharpe
      rows: algorithm
      columns: task
    - kind: table
      name: over_equal_weight
      caption: The test Sharpe ratio less equal weight's, after costs.
      values: over_equal_weight
      rows: algorithm
      columns: task
  Over all tasks:
    - kind: iqm
      name: iqm
      caption: The test Sharpe ratio less equal weight's, after costs.
      values: over_equal_weight
      rows: algorithm
      over: task
    - kind: profiles
      name: profiles
      caption: The test Sharpe ratio less equal weight's, after costs.
      values: over_equal_weight
      rows: algorithm
      over: task
    - kind: improvement
      name: improvement
      caption: Of the test Sharpe ratio, after costs.
      values: sharpe
      versus: {algorithm: equal_weight}
      rows: algorithm
      over: task
  Training time:
    - kind: table
      name: training_seconds
      caption: Seconds of training for one seed.
      where: {group: learned}
      values: training_seconds
      rows: algorithm
      columns: task
      spread: none
