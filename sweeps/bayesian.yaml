description: "40 runs: a Bayesian search around the ranges of Choi's Table 3.3."
project: benchmarl_pm
program: benchmarl_pm.run
method: bayes
metric: {name: objective, goal: maximize}
run_cap: 40

parameters:
  experiment.lr: {distribution: log_uniform_values, min: 0.0001, max: 0.001}
  experiment.on_policy_minibatch_size: {values: [64, 128]}
  experiment.on_policy_n_minibatch_iters: {distribution: int_uniform, min: 2, max: 8}
  model.num_cells: {values: ["[64,64]", "[128,128]", "[64,64,64]", "[128,128,128]"]}
  algorithm.entropy_coef: {distribution: log_uniform_values, min: 0.002, max: 0.05} # wide enough for Table A.1's 0.035
  diversity.weight: {distribution: uniform, min: 0.0, max: 1.0}

command: # to use your own data, change or add words such as data=files and data.path=prices.csv (docs/sweeps.md)
  - ${env}
  - ${interpreter}
  - -m
  - benchmarl_pm.run
  - hydra.run.dir=runs/bayesian/${sweep_folder:}
  - task=sector_pm
  - algorithm=ippo
  - critic_model.num_cells=${model.num_cells}
  - ${args_no_hyphens}
