# @package _global_
# Every future in your files, as excess-return indices. Long and short, with no limit on the net or the gross.
defaults:
  - override /data: files
  - override /protocol: five_yearly

data:
  adjusted: true # futures have no splits, so a large move is real
task:
  rate: 0
  train: auto # all that comes before the test, so task.test alone moves a run to earlier years
  validation: auto
  test: [2010-01-01, 2025-12-31]
  history_days: auto
  cost_bps: 2 # for any contract that task.asset_costs does not name
  execution_lag: 1 # the contracts close at different hours
  limits: {min_weight: null, net: null}
  yardstick: {name: trend, passive: 0.5}
  action: volatility
