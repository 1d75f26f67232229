title: Can off-policy estimates tell the modes apart?
question: >-
  Kou et al. (2026) report a correlation of 0.64 between doubly robust estimates of each mode's value and the realised
  one. How much of that is the market's move, which all modes share, and does any of it last into the next period?

set: {algorithm: hierarchical}

groups:
  adaptive:
    vary:
      task: [broad50, bigtech6, consumer20, highvol15, defensive15]
      seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9] # of the logging policy: the trades are the same

small:
  set:
    data: synthetic
    task.validation: [2023-11-01, 2023-12-31]
    task.test: [2024-01-01, 2024-04-30]
  vary: {task: bigtech6, seed: [0, 1]}

labels:
  task: Universe
  same: same split
  next: next split
  horizon: Realised on
  broad50: Broad-50
  bigtech6: BigTech-6
  consumer20: Consumer-20
  highvol15: High-Vol-15
  defensive15: Defensive-15

sections:
  Calibration:
    - >-
      The test period is cut into four splits. Within each, a random logging policy plays one mode a day, and each
      mode's value is estimated from that log. The correlation within a split takes out what the modes share.
    - kind: table
      name: calibration
      caption: The doubly robust estimate against the realised value, over the modes and splits.
      where: {estimator: doubly_robust}
      per: estimator
      values: [calibration, calibration_within_split]
      rows: [horizon, task]
    - kind: scatter
      name: estimates
      caption: Figure 4. A point is one mode in one split, under one seed of the logging policy.
      where: {horizon: same}
      per: split
      values: [realised, doubly_robust]
      colour: mode
      panels: task
    - kind: table
      name: estimators
      caption: Every estimator.
      per: estimator
      values: [calibration, calibration_within_split]
      rows: [horizon, task, estimator]
