# Needs discrete actions. It is listed so that asking for it gets an explanation.
defaults:
  - /benchmarl/algorithm/qmix@_here_
  - family/learner
  - _self_

name: qmix
