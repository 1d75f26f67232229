# @package _global_
# For a good long-only portfolio rather than a reproduction. docs/edges.md says how it was chosen, and how it did.
defaults:
  - override /algorithm: direct
  - override /model: layers/asset_wise
  - override /diversity: none
  - _self_

task:
  n_agents: 1
  action: softmax
  rebalance: weekly
  trade_rate: 0.75
  pace: 16 # so that it learns how fast to trade
  action_scale: 6
  market_signals: false
  lookback: 0
  features: [momentum_21, momentum_252_21, volatility_63, scaled_return_63, scaled_return_252]
  episode_length: 32
algorithm:
  anchor: 0.003
  pooled: true
  worst: 0.1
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
