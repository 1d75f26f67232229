# Equal contributions to the portfolio's risk.
name: equal_risk
lookback: 180 # bars
covariance:
  kind: raw # raw, ledoit_wolf, shrunk or diagonal
  shrinkage: 0.2 # for shrunk: the share moved toward the diagonal
