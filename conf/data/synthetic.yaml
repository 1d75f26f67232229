# A seeded, made-up market for any task's tickers (docs/data.md).
source: synthetic
seed: 0
interval: 1d # or 1h, 30m, 15m, 5m, 1m
volatility: 0.01 # daily, of each asset's own (idiosyncratic) return
signal: 0 # correlation of an asset's own return with the mean of its last `signal_bars`; below 0, reversal
signal_bars: 1
