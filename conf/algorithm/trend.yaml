# Long each asset that rose and short each that fell, with weights of ±0.4 / σ / N. Lift task.limits to allow that.
name: trend
lookback: 252 # bars of return, whose sign is followed
volatility_span: 63 # of the exponential mean of squared returns behind the yearly σ
passive: 0 # the share that is long whatever the trend: 1 is equal risk in everything, and 0.5 half of each
