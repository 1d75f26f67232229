# Independent soft actor-critic.
defaults:
  - /benchmarl/algorithm/isac@_here_
  - family/off_policy
  - _self_

name: isac
