# BenchMARL's Deepsets, with the assets as its set.
defaults:
  - /benchmarl/model/layers/deepsets@_here_
  - _self_

name: asset_deepsets
aggr: mean # or sum, max or min
local_nn_num_cells: [16]
out_features_local_nn: 16
global_nn_num_cells: [16]
