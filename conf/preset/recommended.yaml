# @package _global_
# For a good portfolio rather than a reproduction. docs/preset.md says how it was chosen, and how it did.
defaults:
  - override /algorithm: direct
  - override /model: layers/asset_wise
  - override /diversity: none
  - _self_

task:
  cost_bps: 5
  rebalance: weekly
  trade_rate: 0.25
  action_scale: 2
  relative_reward: true
  market_signals: false
  lookback: 1
  features: [momentum_5, momentum_20, momentum_60, momentum_120_20, volatility_60, beta_60]
  episode_length: 26
algorithm:
  anchor: 10
model:
  hidden_size: 8
experiment:
  lr: 0.01
  on_policy_collected_frames_per_batch: 832 # 32 episodes
  max_n_frames: 49_920 # 60 updates
learner:
  lr_final: 0.001
  keep_best: false
