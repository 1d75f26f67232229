title: When does routing help?
question: >-
  Kou et al. (2026) report that consensus routing helps on noisy universes and hurts on concentrated ones, and that a
  meta-policy which follows last quarter's best mode beats the baselines. What is left of that, with intervals?

groups:
  # An adaptive run also trades each fixed mode, as the portfolios optimizer, consensus and alpha.
  methods:
    vary:
      task: &universes [bigtech6, consumer20, highvol15, defensive15, healthcare10]
      algorithm: [hierarchical, ledoit_wolf, momentum, risk_parity, hrp, min_variance]
  rule:
    set: {algorithm: hierarchical, algorithm.mode: regime}
    vary: {task: *universes}
  policy:
    set: {task: broad50, algorithm: ippo, task.n_agents: 1, experiment.max_n_frames: 161600}
    vary: &seeds {seed: [0, 1, 2]}
  broad:
    set: {task: broad50, algorithm: hierarchical}
    vary:
      variant:
        Optimizer: {algorithm.mode: optimizer}
        Alpha: {algorithm.mode: alpha}
        Consensus: {algorithm.mode: consensus}
        Heuristic arbiter: {algorithm.mode: arbiter}
  blended:
    set: {task: broad50, algorithm: hierarchical}
    vary:
      variant:
        RL and heuristic arbiter:
          algorithm.mode: arbiter
          algorithm.policy.run: {folder_of: policy}
          algorithm.policy.roles: [arbiter]
      <<: *seeds

small:
  set:
    data: synthetic
    task.tickers: [A, B, C, D, E]
    task.validation: [2023-11-01, 2023-12-31]
    task.test: [2024-01-01, 2024-04-30]
    experiment.on_policy_collected_frames_per_batch: 160
    experiment.max_n_frames: 160
  vary:
    group: [methods, policy, blended]
    task: bigtech6
    algorithm: [hierarchical, risk_parity]
    seed: 0

labels:
  task: Universe
  algorithm: Method
  variant: Variant
  portfolio: Mode
  hierarchical: adaptive
  broad50: Broad-50
  bigtech6: BigTech-6
  consumer20: Consumer-20
  highvol15: High-Vol-15
  defensive15: Defensive-15
  healthcare10: Healthcare-10

sections:
  Against the baselines:
    - kind: table
      name: baselines
      caption: Table 1, and the held-out Healthcare-10.
      where: &methods {group: methods}
      beside: equal_weight
      values: [sharpe, over_equal_weight, cagr, max_drawdown, turnover]
      rows: [task, algorithm]
    - kind: intervals
      name: edges
      caption: Each method's edge. An interval that crosses zero cannot be told from luck.
      where: *methods
      values: over_equal_weight
      rows: algorithm
      panels: task
    - kind: lines
      name: wealth
      caption: Figure 2.
      where: *methods
      per: bar
      beside: equal_weight
      values: wealth
      x: date
      colour: algorithm
      panels: task

  Operating points:
    - kind: table
      name: modes
      caption: Tables 2 and 3.
      where: &adaptive {group: methods, algorithm: hierarchical}
      portfolios: &modes [optimizer, consensus, alpha, hierarchical]
      values: [sharpe, over_equal_weight, cagr, max_drawdown, turnover]
      rows: [task, portfolio]
    - kind: table
      name: routing_gain
      caption: What routing adds, as the Sharpe ratio of consensus less that of the optimizer.
      where: *adaptive
      portfolios: consensus
      versus: {portfolio: optimizer}
      values: sharpe
      rows: task
    - kind: table
      name: against_adaptive
      caption: Each fixed mode's Sharpe ratio less the adaptive policy's.
      where: *adaptive
      portfolios: *modes
      versus: {portfolio: hierarchical}
      values: sharpe
      rows: task
      columns: portfolio
    - kind: from_report
      name: timeline
      caption: Figure 3, the mode that the adaptive policy followed.
      where: *adaptive
      values: modes
      panels: task
    - kind: boxes
      name: returns
      caption: Figure A1, daily returns.
      where: *adaptive
      portfolios: *modes
      per: bar
      values: return
      x: portfolio
      panels: task
    - kind: heat_map
      name: weights
      caption: Figure A1, the adaptive policy's weights.
      where: {<<: *adaptive, task: [bigtech6, consumer20]}
      per: holding
      values: weight
      rows: asset
      panels: task

  Market structure:
    - kind: table
      name: structure
      caption: Table 7, as means over the test period's decisions, and the result of following the paper's rule.
      where: {group: rule}
      values: [asset_correlation, dispersion, momentum_autocorrelation, signal, consensus_share, over_equal_weight]
      rows: task

  Fifty stocks:
    - kind: table
      name: broad
      caption: Table A1. The optimisers may buy 20 stocks and the heuristic 15; the trained policy holds all.
      where: {group: [broad, blended]}
      beside: equal_weight
      values: [sharpe, over_equal_weight, cagr, max_drawdown, turnover]
      rows: variant
    - kind: table
      name: policy_gain
      caption: What the trained policy adds to the heuristic arbiter.
      where: {group: [broad, blended], variant: RL and heuristic arbiter}
      versus: {variant: Heuristic arbiter}
      values: [sharpe, cagr]
      rows: variant
