# Penalise the correlation of what two agents' weights would have earned over the last 63 bars.
measure: returns
