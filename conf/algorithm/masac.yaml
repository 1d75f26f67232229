# Soft actor-critic whose critics see every agent's holdings and actions.
defaults:
  - /benchmarl/algorithm/masac@_here_
  - family/off_policy
  - _self_

name: masac
