title: Does diversity pay when crowding costs money?
question: >-
  Four agents trade 30 industries in one shared market, each for its own Sharpe ratio. Quadratic impact grows in proportion
  to capital, so each step of Λ is a fund ten times as large. Does a team of different horizons, or one that is
  penalised for being alike, keep more of its Sharpe ratio than four agents that see the same features? Each trains once,
  on the years before the test.

set:
  task: industries
  preset: recommended
  protocol: split
  protocol.seeds: 1
  task.n_agents: 4
  task.shared_market: true

groups:
  teams:
    vary:
      task.impact: [0, 0.05, 0.5]
      team:
        Alike: {}
        Horizons:
          task.features:
            - [momentum_21, scaled_return_21, volatility_63]
            - [momentum_63, scaled_return_63, volatility_63]
            - [momentum_126, scaled_return_126, volatility_63]
            - [momentum_252_21, scaled_return_252, volatility_63]
        Penalty: {diversity: returns, diversity.weight: 0.3}
      seed: [0, 1, 2, 3, 4]

small:
  set: {data: synthetic, task.tickers: [A, B, C], task.test: [2004-10-01, 2004-12-31], experiment.max_n_frames: 2048}
  vary: {task.impact: 0.5, team: [Alike, Penalty], seed: 0}

labels: {task.impact: Λ, team: Team}

sections:
  The combined book:
    - kind: table
      name: results
      caption: After fees and impact. Equal weight pays the impact of its own trades.
      values: [sharpe, over_equal_weight, turnover, return_correlation]
      rows: [task.impact, team]
    - kind: table
      name: over_alike
      caption: Less the team of like agents at the same capital, seed by seed.
      versus: {team: Alike}
      values: sharpe
      rows: team
      columns: task.impact
  The agents:
    - kind: table
      name: agents
      caption: The agents' own books, which pay their shares of the team's impact.
      portfolios: agents
      values: [sharpe, turnover]
      rows: [task.impact, team]
