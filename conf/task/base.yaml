# Every task starts from these settings.

# --- Series and dates
tickers: null # null: every series in the data but the benchmark, VIX and rate
benchmark: null # without one, the assets' mean return stands in wherever the market's is needed
vix: null
rate: null # risk-free rate in percent a year; Sharpe ratios are in excess of it, and cash earns it
train: ??? # [first, last], both included
validation: ???
test: ???
history_days: 400 # calendar days loaded before `train`, for look-back windows
max_stale_days: 20 # trading days without a price after which an asset counts as delisted
accept_jumps: [] # real moves that look like unadjusted splits, as TICKER or TICKER@YYYY-MM-DD
caveat: null # a sentence that every output of this task repeats

# --- Trading
cost_bps: 0 # basis points of every unit traded
impact: 0 # Λ in the quadratic cost ½ Λ Σ(w − h)²
rebalance: daily # daily, weekly, monthly, or a number of bars
execution_lag: 0 # bars between a decision and its trade
