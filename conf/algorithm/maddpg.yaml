# DDPG whose critics see every agent's holdings and actions.
defaults:
  - /benchmarl/algorithm/maddpg@_here_
  - family/off_policy
  - _self_

name: maddpg
