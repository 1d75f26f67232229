# Equal weights of the assets that grew most over the look-back.
name: momentum
lookback: 180 # bars
top_k: null # null: a third of the assets, rounded up
