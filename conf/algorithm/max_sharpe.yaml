# The long-only portfolio of highest Sharpe ratio, Choi's baseline. With no positive mean: that of least variance.
name: max_sharpe
lookback: 60 # bars
covariance:
  kind: ledoit_wolf # ledoit_wolf, shrunk, diagonal or raw
  shrinkage: 0.2 # for shrunk: the share moved toward the diagonal
