# PPO whose critics see every agent's holdings.
defaults:
  - /benchmarl/algorithm/mappo@_here_
  - family/ppo
  - _self_

name: mappo
