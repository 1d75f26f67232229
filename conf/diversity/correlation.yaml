# Penalise the absolute correlation of two agents' weights.
measure: correlation
