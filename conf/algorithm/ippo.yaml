# Choi's learner: independent PPO.
defaults:
  - /benchmarl/algorithm/ippo@_here_
  - family/ppo
  - _self_

name: ippo
