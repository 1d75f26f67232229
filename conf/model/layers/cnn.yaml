# BenchMARL's name for it.
defaults: [/model/layers/asset_cnn@_here_]
