# A century of Fama and French's 30 US industries, daily. Long only, and cash is allowed.
defaults:
  - override /data@_global_.data: french
  - override /protocol@_global_.protocol: five_yearly

tickers: [Food, Beer, Smoke, Games, Books, Hshld, Clths, Hlth, Chems, Txtls, Cnstr, Steel, FabPr, ElcEq, Autos,
  Carry, Mines, Coal, Oil, Util, Telcm, Servs, BusEq, Paper, Trans, Whlsl, Rtail, Meals, Fin, Other]
benchmark: Mkt
rate: RF
train: auto # all that comes before the test, so task.test alone moves a run to earlier years
validation: auto
test: [1970-01-01, 2025-12-31]
history_days: auto
cost_bps: 10
rebalance: monthly
execution_lag: 1 # old daily returns are stale, and would flatter a strategy with no lag
cash: true
yardstick: {name: momentum, lookback: 252, skip: 21, top_k: 6}
