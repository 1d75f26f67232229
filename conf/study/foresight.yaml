title: Can the agent learn when it sees tomorrow's returns?
question: >-
  A check of the environment and the learner, not a strategy. Shown the next bar's returns, an agent should put
  everything in the best asset. Choi (2024) finds that it does, once its actions range over ±300 and not ±1.

# The learning settings were chosen on 2006 to 2014.
set:
  task: sector_pm
  algorithm: ppo
  task.foresight: true
  task.reward: log_return
  task.lookback: 0
  task.market_signals: false
  task.return_scale: 100
  task.cash: false
  experiment.gamma: 0 # a day's choice bears on no later reward
  experiment.max_n_frames: 1512000

groups:
  ppo:
    vary:
      task.action_scale: [300, 1]
      seed: [0, 1, 2]

small:
  set:
    data: synthetic
    task.train: [2012-01-01, 2013-12-31]
    task.test: [2015-01-01, 2015-03-31]
    experiment.on_policy_collected_frames_per_batch: 320
    experiment.on_policy_minibatch_size: 160
    experiment.max_n_frames: 320
  vary: {seed: 0}

labels: {task.action_scale: Action range, best_asset: each day's best asset}

sections:
  Against the best possible:
    - kind: lines
      name: wealth
      caption: Figure 4.1, as a mean over seeds.
      per: bar
      beside: [best_asset, equal_weight]
      values: wealth
      x: date
      colour: task.action_scale
    - kind: table
      name: results
      caption: The best possible growth is that of holding each day's best asset.
      values: [share_of_best, cagr, tilt]
      rows: task.action_scale
    - kind: lines
      name: learning
      caption: The log return of a day, in percent.
      per: batch
      values: [train_reward, validation_reward]
      x: frames
      colour: task.action_scale
