# @package _global_
# For futures and other assets that may be held long or short. docs/edges.md says how it was chosen, and how it did.
defaults:
  - override /algorithm: direct
  - override /model: layers/asset_wise
  - override /diversity: none
  - _self_

task:
  n_agents: 1
  limits: {min_weight: null, net: null, volatility: 0.1}
  rebalance: weekly
  action: volatility
  trade_rate: 0.5
  prior: [long, long, trend_63, trend_252]
  market_signals: false
  lookback: 0
  features: [scaled_return_5, scaled_return_21, scaled_return_63, scaled_return_126, scaled_return_252, price_zscore_21, price_zscore_252, volatility_63, beta_252]
  episode_length: 32
algorithm:
  anchor: 2
  pooled: true
  burn_in: 6
model:
  hidden_size: 8
experiment:
  lr: 0.02
  on_policy_collected_frames_per_batch: 2048 # 64 episodes
  max_n_frames: 81_920 # 40 updates
  evaluation: false
learner:
  lr_final: 0.002
protocol:
  seeds: 4
  keep: ${.seeds}
  warm_start: false
