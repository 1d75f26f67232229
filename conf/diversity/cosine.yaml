# Penalise the cosine similarity of two agents' weights.
measure: cosine
