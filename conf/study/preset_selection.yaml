title: Which settings should be recommended?
question: >-
  Sixteen candidates for preset=recommended, each trained and tested on five walk-forward folds that end by 2014. The
  rule, fixed beforehand: of those that turn over at most 1% a bar on both data sets, take the one whose Sharpe ratio
  exceeds equal weight's by most after 5 bp, averaging over the folds of a data set and then over the two.

set:
  preset: recommended

groups:
  candidates:
    vary:
      fold:
        Sectors 2011-12:
          task.train: [2006-01-01, 2009-12-31]
          task.validation: [2010-01-01, 2010-12-31]
          task.test: [2011-01-01, 2012-12-31]
        Sectors 2013-14:
          task.train: [2006-01-01, 2011-12-31]
          task.validation: [2012-01-01, 2012-12-31]
          task.test: [2013-01-01, 2014-12-31]
        Stocks 2000-04:
          task: sample_pm
          task.train: [1991-01-01, 1998-12-31]
          task.validation: [1999-01-01, 1999-12-31]
          task.test: [2000-01-01, 2004-12-31]
        Stocks 2005-09:
          task: sample_pm
          task.train: [1996-01-01, 2003-12-31]
          task.validation: [2004-01-01, 2004-12-31]
          task.test: [2005-01-01, 2009-12-31]
        Stocks 2010-14:
          task: sample_pm
          task.train: [2001-01-01, 2008-12-31]
          task.validation: [2009-01-01, 2009-12-31]
          task.test: [2010-01-01, 2014-12-31]
      aim:
        Sharpe, anchor 1: {task.relative_reward: false, algorithm.anchor: 1}
        Sharpe, anchor 3: {task.relative_reward: false, algorithm.anchor: 3}
        Relative, anchor 3: {task.relative_reward: true, algorithm.anchor: 3}
        Relative, anchor 10: {task.relative_reward: true, algorithm.anchor: 10}
      task.market_signals: [false, true]
      learner.keep_best: [false, true]

small:
  set: {data: synthetic, experiment.max_n_frames: 832}
  vary: {fold: Sectors 2011-12, aim: "Sharpe, anchor 1", task.market_signals: false, learner.keep_best: true}

labels: {aim: Objective, task.market_signals: Market signals, learner.keep_best: Keeps the best}

sections:
  Candidates:
    - kind: table
      name: edge
      caption: Sharpe ratio less equal weight's, after costs.
      values: over_equal_weight
      rows: [aim, task.market_signals, learner.keep_best]
      columns: fold
      spread: none
    - kind: table
      name: turnover
      caption: Turnover per bar.
      values: turnover
      rows: [aim, task.market_signals, learner.keep_best]
      columns: fold
      spread: none
