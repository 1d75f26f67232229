# The asset-wise model, with a GRU over each asset's returns.
defaults: [asset_wise, _self_]

lags: ${task.lookback}
