# BenchMARL's default GNN, a graph convolution, with the assets as its nodes.
name: asset_gnn
hidden_size: 16
lags: ${task.lookback} # the latest returns, whose correlations make the graph
min_correlation: 0.3 # of two assets that are neighbours; -1 joins them all
aggr: mean # of the neighbours' messages; or sum
