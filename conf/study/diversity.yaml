title: Does a diversity penalty help?
question: >-
  Choi (2024) trains two IPPO agents and penalises each for holding what the other holds. Does a heavier penalty λ
  make them differ, and does that raise their Sharpe ratios on 2015 to 2023?

set: {task: sector_pm, algorithm: ippo}

groups:
  ippo:
    vary:
      rule:
        printed: {diversity.as_printed: true}
        default: {diversity.as_printed: false}
      diversity: [correlation, tv]
      diversity.weight: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
      seed: [0, 1, 2, 3]

small:
  set:
    data: synthetic
    task.train: [2012-01-01, 2013-12-31]
    task.test: [2015-01-01, 2015-03-31]
    experiment.on_policy_collected_frames_per_batch: 320
    experiment.max_n_frames: 320
  vary: {rule: default, diversity: correlation, diversity.weight: [0, 0.9], seed: [0, 1]}
