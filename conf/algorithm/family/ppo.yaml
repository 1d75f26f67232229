# @package _global_
defaults: [learner, _self_]

algorithm:
  share_param_critic: false # each agent has a reward of its own
  entropy_coef: 0.035 # Choi's Table A.1
