# BenchMARL's `experiment` keys. Those not listed keep its defaults; `--help` shows them all.
defaults:
  - /benchmarl/experiment/base_experiment@_here_
  - _self_

sampling_device: ${device}
train_device: ${device}
buffer_device: auto # train_device for the general learner's small replay buffer, and cpu for BenchMARL's large one

# Choi's Table A.1
gamma: 0.9
lr: 6.0e-4
max_n_frames: 1_454_400
share_policy_params: false # agents that share a policy cannot differ
on_policy_collected_frames_per_batch: 8080
on_policy_n_envs_per_worker: ${envs_for:${.on_policy_collected_frames_per_batch},${task.episode_length}}
on_policy_minibatch_size: 64
on_policy_n_minibatch_iters: 2

off_policy_collected_frames_per_batch: 4000
off_policy_n_envs_per_worker: ${envs_for:${.off_policy_collected_frames_per_batch},${task.episode_length}}
off_policy_n_optimizer_steps: 250
# On sector_pm, about 26 MB in the general learner, which stores no observations. BenchMARL's loop takes 1.1 GB, and
# 1.6 GB with a central critic.
off_policy_memory_size: 100_000

evaluation_interval: ${product:10,${.on_policy_collected_frames_per_batch}}
evaluation_episodes: 1 # the validation period is one episode, and the policy deterministic
render: false
loggers: [csv] # add tensorboard or wandb
project_name: ${wandb.project}

checkpoint_interval: ${.evaluation_interval}
checkpoint_at_end: true
keep_checkpoints_num: 2 # the older one serves if the newer is damaged
# For BenchMARL's loop alone, which then refills its replay buffer on resuming. The general learner always saves its own.
exclude_buffer_from_checkpoint: true
