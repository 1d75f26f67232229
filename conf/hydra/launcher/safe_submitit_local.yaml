# What hydra/launcher=submitit_local means here: a rehearsal of Slurm, with a new process for each run.
defaults: [submitit_local, _self_]

timeout_min: 10080 # a week, since nobody is queueing for this machine
