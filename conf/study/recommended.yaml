title: How does the recommended preset do on other universes?
question: >-
  preset=recommended was chosen on industries before 1970. Here it runs unchanged on the sectors and on six sets of stocks,
  which have a few years to train on, net of 5 bp.

set: {task.cost_bps: 5}

groups:
  sectors:
    set: {task: sector_pm}
    vary:
      setting:
        Thesis: {task.reward_cost_bps: 0} # trained without costs, as in the thesis
        Recommended: {preset: recommended}
      seed: &seeds [0, 4, 8] # a preset's run takes four in a row
  stocks:
    set: {preset: recommended}
    vary:
      task: [bigtech6, consumer20, healthcare10, defensive15, highvol15, broad50]
      seed: *seeds

small:
  set:
    data: synthetic
    task.tickers: [A, B, C]
    task.train: [2022-01-01, 2022-12-31]
    task.validation: [2023-10-01, 2023-12-31]
    task.test: [2024-01-01, 2024-03-31]
    experiment.on_policy_collected_frames_per_batch: 160
    experiment.max_n_frames: 160
    protocol.seeds: 1
  vary: {task: bigtech6, seed: 0}

labels: {setting: Setting, task: Universe, benchmark: S&P 500}

sections:
  Sectors, 2015-2023:
    - kind: table
      name: sectors
      caption: The combined book, after costs. Equal weight is on the same schedule as each setting.
      where: {group: sectors}
      values: [sharpe, over_equal_weight, over_benchmark, turnover, tilt]
      rows: setting
    - kind: lines
      name: lead
      caption: Wealth over equal weight's.
      where: {group: sectors}
      per: bar
      values: lead
      x: date
      colour: setting
  Stocks, 2024-01 to 2025-01:
    - kind: table
      name: stocks
      caption: The combined book, after costs.
      where: {group: stocks}
      values: [sharpe, over_equal_weight, turnover, tilt]
      rows: task
    - kind: intervals
      name: edges
      caption: Sharpe ratio less equal weight's, after costs.
      where: {group: stocks}
      values: over_equal_weight
      rows: task
