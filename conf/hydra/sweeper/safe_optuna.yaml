# What hydra/sweeper=optuna means here.
defaults: [optuna, _self_]

direction: maximize # the run's validation objective
max_failure_rate: 1 # a failed trial does not stop the study
