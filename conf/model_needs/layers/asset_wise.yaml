# @package _global_
# A row for each asset, kept short so that hundreds of assets fit in memory.
task:
  layout: per_asset
  lookback: 5
  return_scale: 50 # brings daily returns to about the size of the standardised features
  features: [momentum_20, momentum_60, momentum_120_20, average_60, volatility_60]
experiment:
  on_policy_collected_frames_per_batch: 2000
  off_policy_collected_frames_per_batch: 2000
  off_policy_memory_size: 10_000
