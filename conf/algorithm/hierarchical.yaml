# Kou et al.'s hierarchical agent (docs/hierarchy.md). Returns and variances are per holding period.
name: hierarchical
mode: adaptive # adaptive or regime, which switch; or one of optimizer, consensus, alpha, arbiter, policy
lookback: 180 # bars behind the ridge fit, the experts' records, the covariance and the regime statistics

# --- Forecasts
ridge_penalty: 10000 # on the summed squared error, with features as z-scores
experts: [trend, reversal, volatility, breakout, ridge] # add your own as module.Class
expert_skill: 0.02 # the correlation with returns that a rule-based expert's score is assumed to have

router:
  kind: risk_aware # risk_aware, diversity_aware or pass_all (no filter, equal weights)
  top_k: 3
  temperature: 0.5 # τ; scores are in percent
  risk_penalty: 1 # λ in the score μ − λ σ² − γ c
  cost_penalty: 1 # γ
  signal_cost_bps: 5 # c is this, times the share of periods in which the expert changes sides
  diversity_bonus: 0.1 # δ, in percent, for an expert whose regime is not yet covered
  min_confidence: 0.01 # share of right signs less share of wrong ones
  min_capacity: 0 # traded value in a period, over that share of changes; ignored without volume

aggregator: bayesian # bayesian, precision, median or top_1

# --- Allocation
covariance:
  kind: shrunk # shrunk, diagonal, raw or ledoit_wolf
  shrinkage: 0.2 # for shrunk: the share moved toward the diagonal

allocator:
  risk_aversion: 5 # λ in μ'w − λ w'Σw − κ cost
  turnover_penalty: 1 # κ; at 1 the allocator pays what the backtest charges
  top_n: 20 # only the n highest forecasts may be bought; null: all
  concentration: 1 # the weights are raised to this power

limits:
  max_weight: null # cap on each asset; null: max(0.2, 2 / assets)
  max_turnover: null # limit on Σ|w − h| at one rebalance
  exposures: [] # such as [{tickers: [KO, PEP], min: 0.05, max: 0.3}]; or tickers: {KO: 0.6, NKE: 1.2} for loadings
  min_weight: null # these four, like those above, can only tighten task.limits
  max_gross: null
  net: null
  volatility: null

# --- Modes
selection: # adaptive follows the last window's best mode through the next
  months: 3 # calendar months in a window
  bars: null # or a number of bars, for short or intraday data

regime: # consensus if either statistic is above its threshold, and otherwise optimizer
  signal: 0.1
  momentum_autocorrelation: 0.5

arbiter:
  top_n: null # assets held; null: half of them, and at most 15
  window: 60 # bars of momentum
  blend: 0.5 # the trained policy's share, if there is one

policy:
  run: null # the folder of a finished learner's run
  roles: [expert, mode, arbiter] # where it is used

# --- Diagnostics, drawn from `seed`
stress:
  noise: 0 # added to each feature, in standard deviations across assets
  dropout: 0 # the chance that a feature's value is missing
  mean_scale: 1 # multiplies the forecasts that reach the allocator

off_policy: # evaluated in adaptive runs
  splits: 4 # equal spans of the period
  exploration: 0.5 # the logging policy's share of uniform choice
