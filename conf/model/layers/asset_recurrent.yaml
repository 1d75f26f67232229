# The asset-wise model, with a GRU over each asset's returns.
name: asset_recurrent
hidden_size: 16
lags: ${task.lookback} # the latest returns, which it reads in order of time
heads: 0 # of attention across assets
