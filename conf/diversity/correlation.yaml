# The absolute correlation of two agents' weights.
measure: correlation # or your own, as module.function
weight: 0.9 # λ
as_printed: false # true: the thesis's equations to the letter (docs/methods-thesis.md)
