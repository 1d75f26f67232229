# One small network for every asset. It also applies model_needs/layers/asset_wise.yaml.
name: asset_wise
hidden_size: 16
heads: 0 # of attention across assets; 0: each asset is shown the mean of all
lags: 0 # of task.lookback's returns, those that a GRU reads in order of time
