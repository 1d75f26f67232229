title: Does the reward's scale matter?
question: >-
  Choi (2024) finds that a PPO agent rewarded with raw log returns stays at equal weights, that one rewarded with the
  differential Sharpe ratio does not, and that scaling the log return changes what it learns. Is that so?

set: {task: sector_pm, algorithm: ppo, experiment.max_n_frames: 756000}

groups:
  ppo:
    vary:
      reward:
        DSR: {task.reward: dsr}
        log return: {task.reward: log_return, task.reward_scale: 0.01} # log_return is in percent
        10 × log return: {task.reward: log_return, task.reward_scale: 0.1}
        100 × log return: {task.reward: log_return, task.reward_scale: 1}
      seed: [0, 1, 2]

small:
  set:
    data: synthetic
    task.train: [2012-01-01, 2013-12-31]
    task.test: [2015-01-01, 2015-03-31]
    experiment.on_policy_collected_frames_per_batch: 320
    experiment.on_policy_minibatch_size: 160
    experiment.max_n_frames: 640
  vary: {reward: [DSR, log return], seed: 0}

labels: {reward: Reward}

sections:
  What the agent holds:
    - kind: table
      name: results
      caption: How far each reward moves the agent from equal weights, and what that earns.
      values: [tilt, weight_change, over_equal_weight, over_equal_weight_at_5_bps]
      rows: reward
    - kind: table
      name: against_dsr
      caption: Each reward less the differential Sharpe ratio, seed by seed.
      versus: {reward: DSR}
      values: [tilt, weight_change, sharpe]
      rows: reward
    - kind: boxes
      name: weights
      caption: Figure 5.1, the weights held through the test period by all seeds.
      per: holding
      values: weight
      x: asset
      panels: reward

  How it learns:
    - kind: lines
      name: learning
      caption: Figure 5.2. Each reward is in its own units.
      per: batch
      values: [validation_reward, loss_objective, loss_critic]
      x: frames
      panels: reward
      spread: none
