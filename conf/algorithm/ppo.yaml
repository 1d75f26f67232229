# @package _global_
# One agent with Sood et al.'s settings (Choi §3.3), and Stable-Baselines3's defaults for the rest.
defaults:
  - /benchmarl/algorithm/ippo@algorithm
  - family/ppo
  - _self_

algorithm:
  name: ppo
  clip_epsilon: 0.25
  entropy_coef: 0
  critic_coef: 0.5
  use_tanh_normal: false # actions are clipped, not squashed
  # Exploration noise that stays near 1 whatever the observation, much as in Stable-Baselines3. With BenchMARL's own
  # mapping, updates spend their clipped range on the noise, and learning is slower.
  scale_mapping: biased_softplus_1.0_0.99
task:
  n_agents: 1
  cash: true
experiment:
  lr: 3.0e-4
  adam_eps: 1.0e-5
  clip_grad_val: 0.5
  max_n_frames: 7_500_000
  on_policy_collected_frames_per_batch: 7560
  on_policy_minibatch_size: 1260
  on_policy_n_minibatch_iters: 16
learner:
  normalize_advantage: true
  lr_final: 1.0e-5
