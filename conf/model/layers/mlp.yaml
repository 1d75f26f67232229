defaults:
  - /benchmarl/model/layers/mlp@_here_
  - _self_

num_cells: [64, 64]
