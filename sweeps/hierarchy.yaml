description: "864 runs: the hierarchical agent over Kou et al.'s Table A3."
project: benchmarl_pm
program: benchmarl_pm.run
method: grid
metric: {name: objective, goal: maximize}

parameters:
  algorithm.router.top_k: {values: [1, 2, 3, 5]}
  algorithm.router.min_confidence: {values: [0.01, 0.05, 0.1]}
  algorithm.router.signal_cost_bps: {values: [0, 5, 10]}
  algorithm.allocator.risk_aversion: {values: [2, 5, 8]}
  algorithm.allocator.turnover_penalty: {values: [1, 0]} # turnover control on and off
  algorithm.allocator.top_n: {values: [10, 15, 20, 25]} # these differ only in a universe of more than 20 assets

command: # to use your own data, change or add words such as data=files and data.path=prices.csv (docs/sweeps.md)
  - ${env}
  - ${interpreter}
  - -m
  - benchmarl_pm.run
  - hydra.run.dir=runs/hierarchy/${sweep_folder:}
  - task=broad50
  - algorithm=hierarchical
  - ${args_no_hyphens}
