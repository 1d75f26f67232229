title: Do the presets find a real edge?
question: >-
  preset=recommended on 30 industries from 1970, and preset=macro on futures from 2010, each walking forward net of costs
  beside the best simple rule. Both were chosen on earlier years and then frozen. At the same compute, does a diverse team
  do better than the presets' four independent seeds, or than one agent? The futures need Futures:data.path and
  Futures:task.asset_costs.

groups:
  industries:
    set: {preset: recommended}
    vary:
      universe: &industries {Industries: {task: industries}}
      strategy:
        Preset: {}
        One agent: &one_agent {protocol.seeds: 1, experiment.on_policy_collected_frames_per_batch: 8192, experiment.max_n_frames: 327680}
        Horizons: &long_only_team
          <<: &team {protocol.seeds: 1, task.n_agents: 4, task.combine: equal_risk, task.combine_window: 252}
          task.features:
            - [momentum_21, scaled_return_21, volatility_63]
            - [momentum_63, scaled_return_63, volatility_63]
            - [momentum_126, scaled_return_126, volatility_63]
            - [momentum_252_21, scaled_return_252, volatility_63]
        Horizons and a penalty: {<<: *long_only_team, diversity: returns, diversity.weight: 0.1}
      seed: &seeds [0, 4, 8] # a preset's run takes four in a row
  industries_rules:
    vary:
      universe: *industries
      strategy:
        Best rule: {algorithm: momentum, algorithm.lookback: 252, algorithm.skip: 21, algorithm.top_k: 6}
        Passive: {algorithm: equal_weight}
  futures:
    set: {preset: macro}
    vary:
      universe: &futures {Futures: {task: futures}}
      strategy:
        Preset: {}
        One agent: *one_agent
        Horizons: &macro_team
          <<: *team
          task.prior: [[long, trend_21], [long, trend_63], [long, trend_126], [long, trend_252]]
          task.features:
            - [scaled_return_21, price_zscore_21, volatility_63, beta_252]
            - [scaled_return_63, price_zscore_63, volatility_63, beta_252]
            - [scaled_return_126, price_zscore_126, volatility_63, beta_252]
            - [scaled_return_252, price_zscore_252, volatility_63, beta_252]
        Horizons and a penalty: {<<: *macro_team, diversity: returns, diversity.weight: 0.1}
        Untrained: {protocol.seeds: 1, experiment.max_n_frames: 2048, experiment.lr: 1.0e-9, learner.lr_final: null}
      seed: *seeds
  futures_rules:
    vary:
      universe: *futures
      strategy:
        Best rule: {algorithm: trend, algorithm.passive: 0.5}
        Passive: {algorithm: trend, algorithm.passive: 1}

small:
  set: {data: synthetic, task.tickers: [A, B, C, D, E, F, G], task.test: [2004-07-01, 2004-12-31], experiment.max_n_frames: 2048}
  vary: {universe: Industries, strategy: [Preset, Horizons and a penalty, Best rule, Passive], seed: 0}

labels: {universe: Universe, strategy: Strategy, decade: Decade}

sections:
  The test:
    - kind: table
      name: sharpe
      caption: After costs. Passive is equal weights of the industries, and equal risk in the futures.
      values: [sharpe, sharpe_at_double_fees, volatility, max_drawdown, turnover]
      rows: [universe, strategy]
    - kind: table
      name: over_the_rule
      caption: Less the best rule's.
      versus: {strategy: Best rule}
      values: [sharpe, sharpe_at_double_fees]
      rows: [universe, strategy]
    - kind: table
      name: over_passive
      caption: Less the passive book's.
      versus: {strategy: Passive}
      values: [sharpe, sharpe_at_double_fees]
      rows: [universe, strategy]
    - kind: table
      name: decades
      caption: The Sharpe ratio in each decade.
      where: {strategy: [Preset, Best rule, Passive]}
      per: decade
      values: sharpe
      rows: [universe, decade]
      columns: strategy
      spread: none
    - kind: intervals
      name: decade_leads
      caption: The preset's Sharpe ratio less the best rule's, in each decade.
      where: {strategy: Preset}
      versus: {strategy: Best rule}
      per: decade
      values: sharpe
      rows: decade
      panels: universe
    - kind: table
      name: deflated
      caption: The confidence that the Sharpe ratio is above the best of 100 strategies with no skill, which is more than were tried on either.
      where: {strategy: Preset}
      values: deflated_sharpe
      trials: 100
      rows: universe
      spread: none
  Diversity:
    - kind: table
      name: over_seeds
      caption: Less that of the preset, whose four seeds are independent.
      where: {strategy: [Horizons, Horizons and a penalty, One agent, Untrained]}
      versus: {strategy: Preset}
      values: sharpe
      rows: [universe, strategy]
    - kind: table
      name: over_one_agent
      caption: Less that of one agent with four times the episodes.
      where: {strategy: [Horizons, Horizons and a penalty]}
      versus: {strategy: One agent}
      values: sharpe
      rows: [universe, strategy]
    - kind: table
      name: likeness
      caption: How alike a team's agents are.
      where: {strategy: [Horizons, Horizons and a penalty]}
      values: return_correlation
      rows: [universe, strategy]
