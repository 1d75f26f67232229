# Every diversity setting starts from these.
measure: ??? # correlation, tv, cosine, returns, none, or your own as module.function
weight: 0.9 # λ, from 0 (no penalty) to 1
as_printed: false # true: the thesis's equations to the letter (docs/learners.md)
distance: null # hold the mean TV distance between the agents' targets at this value, up to 0.5
