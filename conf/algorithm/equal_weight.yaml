# Back to equal weights at each rebalance.
name: equal_weight
