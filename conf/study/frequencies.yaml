title: Does the best strategy depend on how often it trades?
question: >-
  Kou et al. (2026) rebalance on 15-minute bars at four frequencies, and find their adaptive policy best at most of
  them. Is it, once every trade pays 5 bp?

# Yahoo keeps only 60 days of such bars, so give data.path: a file of 15-minute bars that spans these dates.
set:
  data: files
  task: stocks
  task.history_days: 0
  task.train: [2025-05-13, 2025-07-31] # nothing is trained: this is the warm-up
  task.validation: [2025-08-01, 2025-08-31]
  task.test: [2025-09-01, 2026-03-06]

groups:
  methods:
    vary:
      universe:
        BigTech-6:
          task.tickers: [NVDA, MSFT, AAPL, GOOG, AMZN, META]
          task.caveat: BigTech-6 was chosen after the fact from companies that survived and grew large.
        Volatile-15:
          task.tickers: [TSLA, AMD, NKE, INTC, ORCL, META, NVDA, AVGO, LMT, TGT, BA, ADBE, GOOG, GE, CRM]
          task.caveat: Volatile-15 is the more volatile half of 30 large companies, by 15-minute returns in the warm-up.
      frequency:
        15 minutes: {task.rebalance: 1}
        1 hour: {task.rebalance: 4}
        4 hours: {task.rebalance: 16}
        Daily: {task.rebalance: daily}
      method:
        adaptive: {algorithm: hierarchical, algorithm.selection.bars: 546} # 21 days: the test has only two quarters
        momentum: {algorithm: momentum}
        risk_parity: {algorithm: risk_parity}

small:
  set:
    data: synthetic
    data.interval: 1h
    task.validation: [2025-08-25, 2025-08-31]
    task.test: [2025-09-01, 2025-09-15]
    algorithm.selection.bars: 28
  vary: {universe: BigTech-6, frequency: Daily, method: [adaptive, momentum]}

labels: {universe: Universe, frequency: Rebalancing, method: Method}

sections:
  Sharpe ratios:
    - kind: table
      name: sharpe
      caption: Table 4, after costs.
      beside: equal_weight
      values: sharpe
      rows: [universe, method]
      columns: frequency
    - kind: table
      name: before_fees
      caption: The same trades with no fee.
      beside: equal_weight
      values: sharpe_before_fees
      rows: [universe, method]
      columns: frequency
    - kind: table
      name: edge
      caption: Each Sharpe ratio less equal weight's, after costs.
      values: over_equal_weight
      rows: [universe, method]
      columns: frequency
    - kind: intervals
      name: edges
      caption: Each method's edge, after costs.
      values: over_equal_weight
      rows: frequency
      colour: method
      panels: universe
    - kind: table
      name: turnover
      caption: Turnover per 15-minute bar.
      beside: equal_weight
      values: turnover
      rows: [universe, method]
      columns: frequency
