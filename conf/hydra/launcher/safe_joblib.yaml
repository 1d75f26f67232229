# What hydra/launcher=joblib means here: worker processes on this machine, each reused from run to run.
defaults: [joblib, _self_]

n_jobs: ${runs_at_once:${threads}}
batch_size: 1 # a free worker takes the next run, however quick the earlier ones were
