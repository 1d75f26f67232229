measure: none
weight: 0
