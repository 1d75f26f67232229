# Back to constant weights at each rebalance. What they leave over is cash.
name: fixed
weights: null # as in {SPY: 0.6, TLT: 0.4}
