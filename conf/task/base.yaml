# Every task starts from these settings.

name: null # null: the name of the task's file

# --- Series and dates
tickers: null # null: every series in the data but the benchmark, VIX and rate
benchmark: null # without one, the assets' mean return stands in wherever the market's is needed
vix: null
rate: null # the risk-free rate in percent a year, as a series or a number; Sharpe ratios are in excess of it, and cash earns it
train: ??? # [first, last], both included; or auto, to split the data's span
validation: ??? # a strategy that needs no training may have null for these two
test: ???
history_days: 400 # calendar days loaded before `train`, for look-back windows
membership: null # a file of ticker, start_date and end_date: only members can be bought
max_stale_days: 20 # trading days without a price after which an asset counts as delisted
accept_jumps: [] # real moves that look like unadjusted splits, as TICKER or TICKER@YYYY-MM-DD
caveat: null # a sentence that every output of this task repeats

# --- Trading
cost_bps: 0 # basis points of every unit traded
asset_costs: null # a file of ticker, cost_bps and perhaps borrow_bps, for assets that differ from the rest
impact: 0 # Λ in the quadratic cost ½ Λ Σ(w − h)²
volume_impact: 0 # k in the cost k σ |w − h|^1.5 / √(traded value / wealth); about 1 is usual
capital: null # the starting wealth, in the prices' currency, for that cost and for your own
extra_cost: null # a cost of your own, as module.function (docs/game.md)
borrow_bps: 0 # a year, on short positions
financing_bps: 0 # a year, above `rate`, on borrowed cash
rebalance: daily # daily, weekly, monthly, quarterly, or a number of bars
execution_lag: 0 # bars between a decision and its trade

# --- The mandate, which binds every algorithm and the yardstick. null lifts a limit.
limits:
  min_weight: 0 # of each asset; below 0 allows shorts
  max_weight: null
  max_gross: null # Σ|w|
  net: auto # [low, high] of Σw. auto: [1, 1], but [0, 1] with `cash`, a `volatility` or your own weights ([-1, 1] if they may short)
  max_turnover: null # Σ|w − h| at one rebalance
  exposures: [] # such as [{tickers: [KO, PEP], min: 0.05, max: 0.3}]; or tickers: {KO: 0.6, NKE: 1.2} for loadings
  volatility: null # a yearly target, such as 0.1, from the last 63 bars
cash: false # true: may hold cash, which earns `rate` and trades free. Agents then bid for it as a last asset
yardstick: equal_weight # any algorithm that needs no training, your own as module.Name, or {name: fixed, weights: ...}

# --- Your own data, for learners, the hierarchy and your own strategies
factors: [] # files, each with one value per date and asset
series: [] # files of market-wide series
publication_lag_days: 1 # calendar days from the date of a value in those files until it may be seen

# Everything below concerns learners only.

# --- The team
n_agents: 2 # up to 16
specialists: null # one entry an agent: the tickers that it may hold, or a group named in `asset_groups`
asset_groups: null # a CSV file with two columns, ticker and group. Any run's report then sums by group
one_group: false # true: one BenchMARL group, with one optimiser; set for you when the algorithm needs it
combine: equal # each agent's share of the combined book: equal, inverse_volatility, equal_risk, sharpe, learned or module.function
combine_window: 60 # bars of the agents' returns behind those shares
shared_market: false # true: impact comes from the team's net trade, and `capital` is the whole team's
risk_budget: null # a yearly volatility, such as 0.1. When the team's net book would exceed it, all agents scale down

# --- Actions
# Actions lie in [-1, 1]. With a = action_scale × action + the prior, and N assets, the weights are:
# softmax: softmax(a); signed: a / N; volatility: a × 0.4 / σ / N, for each asset's trailing yearly volatility σ
action: softmax
action_scale: 1
# The rule that agents start from: features whose mean, times prior_scale, is added to a. Or a list of them for each agent.
prior: [] # such as [momentum_252_21], or for half passive and half trend [long, trend_252]
prior_scale: 1
trade_rate: 1 # the share of the way from the holdings to those weights that a decision trades
pace: 0 # above 0, agents choose that share: its odds are multiplied by exp(pace × their mean action)

# --- Rewards
reward: dsr # dsr, log_return (in percent) or your own as module.function; or a list, one an agent
reward_scale: 1
reward_cost_bps: null # the cost charged in training; null: cost_bps
reward_cost_share: 1 # the share of fees and impact that is charged in training
relative_reward: false # true: reward returns in excess of the benchmark's, not of `rate`
shared_reward: false # true: every agent gets the team's mean reward
dsr_bars: 252 # 1/η of the differential Sharpe ratio

# --- Observations
lookback: 60 # bars of log returns less the benchmark's; or a list, one an agent
return_scale: 1 # multiplies those returns
market_signals: true # the benchmark's vol20 and vol20/vol60, and the VIX
features: [] # per-asset features by name (docs/learners.md), such as momentum_60, or module.function; or a list for each agent
observations: [] # more to see: others (their mean holdings), each_other (every one's), or module.function
foresight: false # true: show the next bar's returns. A leak on purpose, to check that learning works
layout: flat # flat, or per_asset: a row for each asset

# --- Episodes
episode_length: 80 # decisions in a training episode, from a random start; null: the whole training period
half_life_years: null # episodes that start this much earlier are drawn half as often; null: all alike
env: null # module.function that takes our PettingZoo env and returns the one to use
