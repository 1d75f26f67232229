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

labels:
  diversity.weight: λ
  diversity: Penalty
  rule: Rule
  tv: TV distance
  printed: as printed

sections:
  In short:
    - >-
      The rule “as printed” follows the thesis's equations to the letter. The default rule follows its text, by which
      λ = 0 is no penalty and the TV penalty is on likeness, not on distance.
    - kind: lines
      name: headline
      caption: What the correlation penalty does to the agents' likeness, and to their edge over equal weight.
      where: {diversity: correlation}
      portfolios: agents
      values: [agent_correlation, over_equal_weight, over_equal_weight_at_5_bps]
      x: diversity.weight
      colour: rule
    - kind: table
      name: effect
      caption: How the agents differ under the heaviest penalty less none, seed by seed.
      where: {diversity.weight: 0.9}
      versus: {diversity.weight: 0}
      values: [agent_correlation, agent_distance, return_gap]
      rows: [rule, diversity]
    - kind: table
      name: gain
      caption: What they earn and trade under the heaviest penalty less none, seed by seed.
      where: {diversity.weight: 0.9}
      portfolios: agents
      versus: {diversity.weight: 0}
      values: [sharpe, total_return, weight_change]
      rows: [rule, diversity]
    - kind: table
      name: edge
      caption: The agents against equal weight and the S&P 500.
      where: {diversity.weight: [0, 0.9]}
      portfolios: agents
      values: [sharpe, over_equal_weight, over_equal_weight_at_5_bps, over_benchmark]
      rows: [rule, diversity, diversity.weight]

  Performance:
    - kind: table
      name: performance
      caption: Tables 4.4 and 4.7, over the agents of all seeds. The thesis's turnover is the weight change.
      portfolios: agents
      values: [total_return, sharpe, max_drawdown, relative_drawdown, weight_change]
      rows: [rule, diversity, diversity.weight]
      spread: deviation
    - kind: lines
      name: returns
      caption: Figures 4.6a and 4.8a, each agent's total return.
      portfolios: agents
      values: total_return
      x: diversity.weight
      colour: portfolio
      beside: equal_weight
      panels: [rule, diversity]
    - kind: lines
      name: sharpe_gain
      caption: The agents' mean Sharpe ratio, less that of the same seed with no penalty.
      portfolios: agents
      versus: {diversity.weight: 0}
      values: sharpe
      x: diversity.weight
      colour: rule
      panels: diversity
    - kind: table
      name: agents
      caption: Tables B.1 and B.2, every agent.
      portfolios: agents
      values: [total_return, sharpe, max_drawdown, relative_drawdown, weight_change]
      rows: [rule, diversity, diversity.weight, seed, portfolio]
      spread: none

  Diversity:
    - kind: lines
      name: likeness
      caption: Figures 4.6b and 4.8b, how the two agents differ.
      values: [agent_correlation, agent_distance, return_gap]
      x: diversity.weight
      colour: rule
      panels: diversity
    - kind: table
      name: likeness_means
      caption: Tables 4.5, 4.6, 4.8 and 4.9, as means.
      values: [agent_correlation, agent_distance, return_gap]
      rows: [rule, diversity, diversity.weight]
    - kind: table
      name: likeness_by_seed
      caption: Tables 4.5, 4.6, 4.8 and 4.9, seed by seed.
      values: [agent_correlation, agent_distance, return_gap]
      rows: [rule, diversity, diversity.weight, seed]
    - kind: heat_map
      name: correlation_over_time
      caption: Figure 4.5, under the correlation penalty, as a mean over seeds.
      where: {diversity: correlation}
      per: bar
      values: agent_correlation
      rows: diversity.weight
      panels: rule
    - kind: heat_map
      name: distance_over_time
      caption: Figure 4.7, under the TV penalty, as a mean over seeds.
      where: {diversity: tv}
      per: bar
      values: agent_distance
      rows: diversity.weight
      panels: rule

  Seed or setting:
    - kind: lines
      name: objective
      caption: Figure 4.9, the validation objective of every run.
      values: objective
      x: diversity.weight
      colour: seed
      panels: [rule, diversity]
    - kind: influence
      name: influence
      caption: Section 4.3.2, what the spread between runs goes with. A seed's number has no order, so read its share.
      values: [objective, sharpe, weight_change]
      rows: [seed, diversity.weight, diversity]
      panels: rule
