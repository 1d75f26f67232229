# @package _global_
defaults: [layers/asset_wise, _self_]

task:
  lookback: 60
