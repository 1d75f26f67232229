# No penalty: the agents are held a set distance apart instead.
measure: none
weight: 0
distance: 0.2
