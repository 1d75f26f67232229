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

labels: {strategy: Strategy, benchmark: S&P 500}

sections:
  Ten rolling years:
    - >-
      Setting A trains five seeds in each window and goes on with the best on validation. Setting B trains one.
      PPO may hold cash; equal weight is that of the 11 sectors.
    - kind: table
      name: yearly_means
      caption: Table 4.1, 2012 to 2021. A mean of yearly Sharpe ratios runs well above the Sharpe ratio of the whole.
      where: &rolling {group: [rolling, baseline]}
      beside: &yardsticks [equal_weight, benchmark]
      values: [yearly_return, yearly_sharpe, worst_yearly_drawdown, yearly_volatility, weight_change]
      rows: strategy
    - kind: table
      name: pooled
      caption: The same ten years as one record.
      where: *rolling
      values: &edges [sharpe, over_equal_weight, over_equal_weight_at_5_bps, over_benchmark]
      rows: strategy
    - kind: table
      name: over_optimiser
      caption: Each Sharpe ratio less that of max_sharpe, 2012 to 2021.
      where: *rolling
      beside: equal_weight
      versus: {strategy: max_sharpe}
      values: [sharpe, sharpe_at_5_bps]
      rows: strategy
    - kind: lines
      name: by_year
      caption: Figure 4.2, each test year.
      where: *rolling
      per: year
      beside: equal_weight
      values: [sharpe, max_drawdown, weight_change]
      x: year
      colour: strategy
      spread: none

  One year:
    - kind: table
      name: one_year
      caption: Table 4.2, every seed of the last window, on 2021.
      where: {group: [rolling, split]}
      per: training
      values: &thesis [total_return, sharpe, max_drawdown, weight_change]
      rows: [strategy, seed]
    - kind: table
      name: one_year_edges
      caption: The policies that validation chose, on 2021.
      where: {group: [rolling, split, baseline], year: 2021}
      per: year
      beside: *yardsticks
      values: [total_return, sharpe, over_equal_weight, over_benchmark]
      rows: strategy
    - kind: boxes
      name: weights
      caption: Figure 4.3, the weights held through 2021.
      where: {group: rolling, year: 2021}
      per: holding
      values: weight
      x: asset
      panels: strategy

  Nine years without retraining:
    - kind: table
      name: nine_years
      caption: Table 4.3, every seed of the last window, on 2015 to 2023.
      where: {group: [long_rolling, long_split]}
      per: training
      values: *thesis
      rows: [strategy, seed]
    - kind: table
      name: nine_year_edges
      caption: The policies that validation chose, on 2015 to 2023.
      where: &long {group: [long_rolling, long_split, long_baseline]}
      values: *edges
      rows: strategy
    - kind: lines
      name: wealth
      caption: Figure 4.4, with the plain split as a mean over its seeds.
      where: *long
      per: bar
      beside: *yardsticks
      values: [wealth, lead]
      x: date
      colour: strategy
