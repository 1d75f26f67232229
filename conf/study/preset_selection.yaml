title: Which settings should the presets have?
question: >-
  Each preset beside variants of it, walking forward on the years before its test: 1940 to 1969 on the industries, and 1995
  to 2009 on the futures, which need data.path and task.asset_costs. They are judged by the Sharpe ratio at double
  fees. A lead of under 0.03, by which seeds differ too, was not thought worth a slower model.

groups:
  industries:
    set: {preset: recommended, task.test: [1940-01-01, 1969-12-31], protocol.seeds: 2}
    vary:
      universe: &industries {Industries: {task: industries}}
      variant:
        Preset: {}
        No weight on the worst episodes: {algorithm.worst: 0}
        A fixed pace: {task.pace: 0, task.trade_rate: 0.25}
        A momentum prior: {task.prior: [momentum_252_21]}
        Recent years count more: {task.half_life_years: 20}
        Half of the costs: {task.reward_cost_share: 0.5}
        Attention: {model: layers/asset_attention}
        Three times the updates: {experiment.max_n_frames: 245760}
  industries_rule:
    set: {task.test: [1940-01-01, 1969-12-31]}
    vary:
      universe: *industries
      variant:
        Best rule: {algorithm: momentum, algorithm.lookback: 252, algorithm.skip: 21, algorithm.top_k: 6}
  futures:
    set: {preset: macro, task.test: [1995-01-01, 2009-12-31], protocol.seeds: 2}
    vary:
      universe: &futures {Futures: {task: futures}}
      variant:
        Preset: {}
        A weak anchor: {algorithm.anchor: 0.3}
        A strong anchor: {algorithm.anchor: 1000}
        No volatility target: {task.limits.volatility: null}
        A slower prior: {task.prior: [long, trend_252]}
        Recent years count more: {task.half_life_years: 10}
        Worst episodes and half of the costs: {algorithm.worst: 0.1, task.reward_cost_share: 0.5}
        Attention: {model: layers/asset_attention}
        A recurrent encoder: {model: layers/asset_recurrent, task.lookback: 10}
  futures_rule:
    set: {task.test: [1995-01-01, 2009-12-31]}
    vary:
      universe: *futures
      variant:
        Best rule: {algorithm: trend, algorithm.passive: 0.5}

small:
  set: {data: synthetic, task.tickers: [A, B, C, D, E, F, G], task.test: [2004-07-01, 2004-12-31], experiment.max_n_frames: 2048}
  vary: {universe: Industries, variant: [Preset, Best rule]}

labels: {universe: Universe, variant: Variant}

sections:
  Candidates:
    - kind: table
      name: candidates
      caption: After costs.
      values: [sharpe, sharpe_at_double_fees, turnover]
      rows: [universe, variant]
      spread: none
