title: Does one PPO agent beat mean-variance optimisation?
question: >-
  Sood et al. (2023) report a Sharpe ratio of 1.17 for PPO against 0.68 for a maximum-Sharpe optimiser, and Choi (2024)
  replicates it. How do both compare with equal weight, over ten rolling years and over nine years without retraining?

set: {task: sector_pm}

# The longest runs come first, so that a parallel launcher starts them first.
groups:
  rolling:
    set: {algorithm: ppo, protocol: rolling}
    vary:
      strategy:
        Setting A: {seed: 0, protocol.seeds: 5}
        Setting B: {seed: 42, protocol.seeds: 1}
  long_rolling:
    set: {algorithm: ppo, protocol: rolling, protocol.windows: 4, protocol.long_test: true}
    vary:
      strategy:
        Setting A: {seed: 0, protocol.seeds: 5}
  split:
    set:
      task.train: [2006-01-01, 2019-12-31]
      task.validation: [2020-01-01, 2020-12-31]
      task.test: [2021-01-01, 2021-12-31]
    vary: &splits
      strategy:
        Plain split: {algorithm: ppo}
      seed: [42, 43, 44, 45, 46] # the thesis has only the first
  long_split:
    vary: *splits
  baseline:
    set:
      task.train: [2006-01-01, 2010-12-31]
      task.validation: [2011-01-01, 2011-12-31]
      task.test: [2012-01-01, 2021-12-31]
    vary: &baselines
      strategy:
        max_sharpe: {algorithm: max_sharpe}
  long_baseline:
    vary: *baselines

small:
  set:
    data: synthetic
    protocol.windows: 2
    protocol.seeds: 1
    experiment.on_policy_collected_frames_per_batch: 320
    experiment.on_policy_minibatch_size: 160
    experiment.max_n_frames: 320
  vary: {group: [rolling, split, long_rolling], strategy: [Setting A, Plain split], seed: 42}
