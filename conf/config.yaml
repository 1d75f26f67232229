defaults:
  - _self_
  - data: yahoo # these two come before the task, so that a task can choose its own
  - protocol: split
  - task/base # so that a task's file need only hold what differs
  - task: sector_pm
  - diversity/base
  - diversity: correlation
  - algorithm: ippo # a learner brings the groups experiment, model and learner with it
  - preset: null
  - override hydra/help: benchmarl_pm
  - override hydra/job_logging: none # a job writes nothing until it holds its folder's lock

seed: 0
# What sweeps maximise, on validation: dsr (the agents' mean differential Sharpe ratio) or any metric, such as
# sharpe or calmar. auto: dsr for learners and sharpe otherwise.
objective: auto
threads: null # cores for one run; null: those that OMP_NUM_THREADS or the launcher allows
device: cpu # where a learner samples and trains: cpu, cuda, cuda:1 or mps

report:
  # Returns to regress the test on: a file with a column for each factor, or french for the market, size, value and
  # momentum from Kenneth French's library. Or a list of these.
  factors: null
  groups: null # such as {Tech: [AAPL, MSFT], Energy: [XOM]}. task.asset_groups fills this in from a file
  benchmark_lacks_dividends: auto # true: the assets have dividends and it has none. auto: tell from their names

wandb:
  enabled: false # turns itself on under `wandb agent`
  project: benchmarl_pm
  name: null # null: the group's name and the seed
  group: null # null: one for the runs that differ only in their seed
  tags: [] # besides those for the algorithm, task, data, model and diversity measure

hydra:
  output_subdir: null
  run:
    dir: ${new_folder:}
  sweep:
    dir: ${new_folder:}_sweep
    subdir: ${folder_name:${hydra.job.override_dirname}}
  job:
    name: benchmarl_pm
    config:
      override_dirname:
        exclude_keys: [threads, device, wandb.enabled, wandb.project, wandb.name, wandb.group, wandb.tags] # they do not make it another run
