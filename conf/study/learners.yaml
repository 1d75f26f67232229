title: Which learner finds a planted signal?
question: >-
  IPPO with the thesis's settings and the direct learner share a game and networks, and train for about the same time.
  The recommended preset, here with one seed, trains on an eighteenth of IPPO's frames. All pay 5 bp, in training too.

set: {data: synthetic, task.cost_bps: 5}

groups:
  signals:
    vary:
      market:
        Strong and fast: {data.signal: 0.3, data.signal_bars: 1}
        Weak and slow: {data.signal: 0.06, data.signal_bars: 20}
      learner:
        IPPO: {algorithm: ippo}
        Direct: {algorithm: direct, experiment.max_n_frames: 600000} # about as long as IPPO takes on one core
        Recommended: {preset: recommended, protocol.seeds: 1}
      seed: &seeds [0, 1, 2]
  noise:
    vary:
      market:
        No signal: {data.signal: 0}
      learner:
        Recommended: {preset: recommended, protocol.seeds: 1}
      seed: *seeds

small:
  set: {experiment.on_policy_collected_frames_per_batch: 160, experiment.max_n_frames: 160, task.test: [2015-01-01, 2015-06-30]}
  vary: {market: Weak and slow, seed: 0}

labels: {market: Signal, learner: Learner}

sections:
  Results:
    - kind: table
      name: learners
      caption: The combined book on the test period, after costs.
      values: [over_equal_weight, turnover, tilt, training_frames, training_seconds]
      rows: [market, learner]
