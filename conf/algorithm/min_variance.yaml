# The portfolio of least variance inside the limits. It ignores trading costs.
name: min_variance
lookback: 180 # bars
covariance:
  kind: raw # raw, ledoit_wolf, shrunk or diagonal
  shrinkage: 0.2 # for shrunk: the share moved toward the diagonal
limits:
  max_weight: null # cap on each asset; null: max(0.2, 2 / assets)
  max_turnover: null # limit on Σ|w − h| at one rebalance
  exposures: [] # such as [{tickers: [KO, PEP], min: 0.05, max: 0.3}]
  min_weight: null # these four, like those above, can only tighten task.limits
  max_gross: null
  net: null
  volatility: null
