# Weights inverse to each asset's variance.
name: risk_parity
lookback: 180 # bars
