defaults:
  - /benchmarl/model/layers/lstm@_here_
  - _self_

hidden_size: 64
mlp_num_cells: [64]
