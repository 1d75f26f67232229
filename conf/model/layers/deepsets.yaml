# BenchMARL's name for it.
defaults: [/model/layers/asset_deepsets@_here_]
