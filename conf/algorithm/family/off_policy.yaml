# @package _global_
defaults: [learner, _self_]

algorithm:
  share_param_critic: false # each agent has a reward of its own
experiment:
  max_n_frames: 200_000
  evaluation_interval: ${product:10,${.off_policy_collected_frames_per_batch}}
