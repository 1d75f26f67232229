# @package _global_
defaults: [asset_wise, _self_]

task:
  lookback: 20
