# Independent DDPG.
defaults:
  - /benchmarl/algorithm/iddpg@_here_
  - family/off_policy
  - _self_

name: iddpg
