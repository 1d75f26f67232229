title: Which parts of the hierarchy matter?
question: >-
  Kou et al. (2026) vary the selection window, the concentration, the costs and each component of the consensus mode,
  and find most of them to matter. Which differences are larger than luck?

set: {algorithm: hierarchical}

groups:
  window:
    vary:
      task: [consumer20, highvol15]
      algorithm.selection.months: [1, 2, 3, 6]
  concentration:
    set: {algorithm.mode: consensus}
    vary:
      task: [bigtech6, highvol15]
      algorithm.allocator.concentration: [0.2, 0.5, 1, 2, 5]
  costs:
    vary:
      task: &universes [bigtech6, consumer20, highvol15, defensive15]
      task.cost_bps: [0, 5, 10, 15]
  ablation:
    set: {algorithm.mode: consensus}
    vary:
      task: *universes
      change:
        Full system: {}
        No routing: {algorithm.router.kind: pass_all}
        K = 1: {algorithm.router.top_k: 1}
        τ = 0.01: {algorithm.router.temperature: 0.01}
        Top expert only: {algorithm.aggregator: top_1}
        Precision-weighted: {algorithm.aggregator: precision}
        Median: {algorithm.aggregator: median}
        Diagonal covariance: {algorithm.covariance.kind: diagonal}
        Raw covariance: {algorithm.covariance.kind: raw}
        κ = 0: {algorithm.allocator.turnover_penalty: 0}
        κ = 2: {algorithm.allocator.turnover_penalty: 2}
  stress:
    set: &stressed {task: bigtech6, algorithm.mode: consensus}
    vary:
      stress:
        None: {}
        Means × 0.8: {algorithm.stress.mean_scale: 0.8}
        Means × 1.2: {algorithm.stress.mean_scale: 1.2}
  random_stress:
    set: *stressed
    vary:
      stress:
        Noise 0.01: {algorithm.stress.noise: 0.01}
        Noise 0.02: {algorithm.stress.noise: 0.02}
        Dropout 0.05: {algorithm.stress.dropout: 0.05}
        Dropout 0.10: {algorithm.stress.dropout: 0.1}
      seed: [0, 1, 2, 3, 4]

small:
  set:
    data: synthetic
    task.validation: [2023-11-01, 2023-12-31]
    task.test: [2024-01-01, 2024-03-31]
  vary:
    group: [concentration, ablation]
    task: bigtech6
    algorithm.allocator.concentration: 2
    change: [Full system, No routing]

labels:
  task: Universe
  algorithm.selection.months: Months in a window
  algorithm.allocator.concentration: Concentration
  task.cost_bps: Cost (bp)
  change: Change
  stress: Stress
  portfolio: Mode
  hierarchical: adaptive
  bigtech6: BigTech-6
  consumer20: Consumer-20
  highvol15: High-Vol-15
  defensive15: Defensive-15

sections:
  Selection window:
    - kind: table
      name: window
      caption: Table 5, the adaptive policy's Sharpe ratio.
      where: {group: window}
      values: sharpe
      rows: algorithm.selection.months
      columns: task
    - kind: table
      name: window_gain
      caption: Each Sharpe ratio less that of three months.
      where: {group: window}
      versus: {algorithm.selection.months: 3}
      values: sharpe
      rows: algorithm.selection.months
      columns: task

  Concentration:
    - kind: table
      name: concentration
      caption: Table 6, the consensus mode's Sharpe ratio on the halves of the test with high and low trailing volatility.
      where: {group: concentration}
      per: regime
      values: sharpe
      rows: algorithm.allocator.concentration
      columns: [task, regime]
    - kind: table
      name: concentration_gain
      caption: Each Sharpe ratio less that of concentration 1.
      where: {group: concentration}
      per: regime
      versus: {algorithm.allocator.concentration: 1}
      values: sharpe
      rows: algorithm.allocator.concentration
      columns: [task, regime]

  Costs:
    - kind: lines
      name: costs
      caption: Figure 5. The allocator knows each cost, and trades less as it rises.
      where: {group: costs}
      portfolios: &modes [hierarchical, optimizer, consensus, alpha]
      beside: equal_weight
      values: sharpe
      x: task.cost_bps
      colour: portfolio
      panels: task
      spread: none
    - kind: table
      name: sharpe_by_cost
      caption: The Sharpe ratios of that figure.
      where: {group: costs}
      portfolios: *modes
      beside: equal_weight
      values: sharpe
      rows: [task, portfolio]
      columns: task.cost_bps
      spread: none

  Components:
    - kind: table
      name: ablation
      caption: Table 8, the consensus mode's Sharpe ratio after each change, less the full system's.
      where: {group: ablation}
      versus: &full {change: Full system}
      values: sharpe
      rows: change
      columns: task
    - kind: intervals
      name: ablations
      caption: Table 8 as a figure. Expect one interval in twenty to miss zero by chance.
      where: {group: ablation}
      versus: *full
      values: sharpe
      rows: change
      panels: task

  Stress:
    - kind: table
      name: stress
      caption: Table A2, the consensus mode on BigTech-6.
      where: &stress {group: [stress, random_stress]}
      values: [sharpe, max_drawdown, turnover]
      rows: stress
    - kind: table
      name: stress_effect
      caption: Each figure less that with no stress.
      where: *stress
      versus: {stress: None}
      values: [sharpe, turnover]
      rows: stress
