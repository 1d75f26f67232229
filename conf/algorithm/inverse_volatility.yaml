# Weights in proportion to one over each asset's volatility.
name: inverse_volatility
lookback: 180 # bars
