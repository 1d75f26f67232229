# @package _global_
defaults: [asset_wise]
