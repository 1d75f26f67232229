# Models one after another. Choose others as in model/layers@model.layers.l2=lstm.
defaults:
  - /model/layers@layers.l1: mlp
  - /model/layers@layers.l2: gru
  - _self_

name: sequence
intermediate_sizes: [64] # of the vector that each layer hands to the next
