# @package _global_
# Gradient ascent on the net Sharpe ratio of whole episodes. Each batch is one update.
defaults: [family/learner, _self_]

algorithm:
  name: direct
  anchor: 0 # Sharpe given up per unit of mean squared tilt from equal weight, N Σw² − 1
experiment:
  lr: 3.0e-3
  max_n_frames: 400_000
  on_policy_collected_frames_per_batch: 2000
