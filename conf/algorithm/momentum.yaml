# Equal weights of the assets that grew most over the look-back.
name: momentum
lookback: 180 # bars
top_k: null # null: a third of the assets, rounded up
skip: 0 # the latest bars of the look-back that are left out, such as 21 of 252
