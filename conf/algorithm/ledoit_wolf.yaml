# Markowitz: the hierarchical agent's allocator, on sample means and the Ledoit-Wolf covariance.
name: ledoit_wolf
lookback: 180 # bars
allocator:
  risk_aversion: 5 # λ
  turnover_penalty: 1 # κ, times the task's trading cost
  top_n: null # only the n highest means may be bought; null: all
  concentration: 1 # the weights are raised to this power
limits:
  max_weight: null # cap on each asset; null: max(0.2, 2 / assets)
  max_turnover: null # limit on Σ|w − h| at one rebalance
  exposures: [] # such as [{tickers: [KO, PEP], min: 0.05, max: 0.3}]
  min_weight: null # these four, like those above, can only tighten task.limits
  max_gross: null
  net: null
  volatility: null
