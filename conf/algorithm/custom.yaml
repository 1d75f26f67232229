# Your own strategy (docs/strategies.md).
name: custom
strategy: null # module.Name: a class with targets(past, holdings), a function of those two, or a skfolio estimator
options: null # keyword arguments for the class, as in {window: 126}
lookback: null # bars that it needs before its first decision; a skfolio estimator is fitted on so many (null: 180)
