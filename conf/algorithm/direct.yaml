# @package _global_
# Gradient ascent on the net Sharpe ratio of whole episodes. Each batch is one update.
defaults: [family/learner, _self_]

algorithm:
  name: direct
  # Sharpe given up per unit of mean squared tilt: from task.prior, (action_scale × action)², or else from equal weight,
  # N Σw² − 1.
  anchor: 0
  pooled: false # true: the Sharpe ratio of all the batch's steps; false: the mean of its episodes'
  worst: 0 # the weight of a soft minimum of the episodes' Sharpe ratios, which is added to that
  worst_temperature: 0.2 # near 0 it is the worst episode's; the higher, the nearer to their mean
  burn_in: 0 # steps that do not count at the start of an episode, while its book leaves the opening weights
experiment:
  lr: 3.0e-3
  max_n_frames: 400_000
  on_policy_collected_frames_per_batch: 2000
