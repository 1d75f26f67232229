# Penalise one minus the total variation distance between two agents' weights.
measure: tv
