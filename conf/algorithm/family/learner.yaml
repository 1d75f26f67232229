# @package _global_
# The groups that every learner has.
defaults:
  - /experiment: base_experiment
  - /learner: base
  - /model: layers/mlp
  - /model@critic_model: ${model}
  - optional /model_needs: ${model}
