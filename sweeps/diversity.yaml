description: "80 runs: Choi's diversity grid, of 2 measures, 10 weights and 4 seeds."
project: benchmarl_pm
program: benchmarl_pm.run
method: grid
metric: {name: objective, goal: maximize}

parameters:
  diversity: {values: [correlation, tv]}
  diversity.weight: {values: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]}
  seed: {values: [0, 1, 2, 3]}

command: # to use your own data, change or add words such as data=files and data.path=prices.csv (docs/sweeps.md)
  - ${env}
  - ${interpreter}
  - -m
  - benchmarl_pm.run
  - hydra.run.dir=runs/diversity/${sweep_folder:}
  - task=sector_pm
  - algorithm=ippo
  - ${args_no_hyphens}
