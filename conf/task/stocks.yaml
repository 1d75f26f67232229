# What Kou et al.'s stock universes share. On its own, with data=files, it trades every series in the files.
train: [2021-01-01, 2023-06-30]
validation: [2023-07-01, 2023-12-31]
test: [2024-01-01, 2025-01-31]
cost_bps: 5
rebalance: weekly
