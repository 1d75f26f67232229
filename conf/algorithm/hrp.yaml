# López de Prado's hierarchical risk parity.
name: hrp
lookback: 180 # bars
linkage: single # single, complete, average or ward
