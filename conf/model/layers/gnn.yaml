# BenchMARL's name for it.
defaults: [/model/layers/asset_gnn@_here_]
