# BenchMARL's CNN, along each asset's returns.
defaults:
  - /benchmarl/model/layers/cnn@_here_
  - _self_

name: asset_cnn
lags: ${task.lookback} # the latest returns, which it reads in order of time
cnn_num_cells: [4, 4]
mlp_num_cells: [16]
