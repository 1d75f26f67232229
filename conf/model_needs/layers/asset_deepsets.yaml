# @package _global_
defaults: [layers/asset_wise]
