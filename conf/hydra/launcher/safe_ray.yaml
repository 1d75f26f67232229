# What hydra/launcher=ray means here.
defaults: [ray, _self_]

ray:
  init:
    address: null # of a running cluster, or auto; null: the one on this machine, started if there is none
    include_dashboard: false
    object_store_memory: null # the launcher's own default cannot join a cluster
    logging_level: warning
  remote:
    num_cpus: ${cores:${threads}}
