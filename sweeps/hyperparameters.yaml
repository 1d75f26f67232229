description: "96 runs: IPPO's hyperparameters from Choi's Table 3.3, at one seed and with no diversity penalty."
project: benchmarl_pm
program: benchmarl_pm.run
method: grid
metric: {name: objective, goal: maximize}

parameters:
  experiment.lr: {values: [0.0001, 0.001]}
  experiment.on_policy_minibatch_size: {values: [64, 128]}
  experiment.on_policy_n_minibatch_iters: {values: [2, 4, 8]}
  model.num_cells: {values: ["[64,64]", "[128,128]", "[64,64,64]", "[128,128,128]"]}
  algorithm.entropy_coef: {values: [0.002, 0.005]}
  seed: {value: 0}
  diversity: {value: none}

command: # to use your own data, change or add words such as data=files and data.path=prices.csv (docs/sweeps.md)
  - ${env}
  - ${interpreter}
  - -m
  - benchmarl_pm.run
  - hydra.run.dir=runs/hyperparameters/${sweep_folder:}
  - task=sector_pm
  - algorithm=ippo
  - critic_model.num_cells=${model.num_cells}
  - ${args_no_hyphens}
