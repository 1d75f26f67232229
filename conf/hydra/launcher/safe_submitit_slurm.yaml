# What hydra/launcher=submitit_slurm means here: one job array, with a job for each run.
defaults: [submitit_slurm, _self_]

cpus_per_task: ${cores:${threads}}
mem_gb: 4
timeout_min: 60
max_num_timeout: 10 # a job that runs out of time is queued again, and goes on from its checkpoint
