defaults: [default, _self_]

template: |
  Train or backtest one portfolio strategy and write its run folder.

    python -m benchmarl_pm.run task=sample_pm                      # real prices, no network
    python -m benchmarl_pm.run task=sector_pm algorithm=ippo diversity.weight=0.5 seed=1
    python -m benchmarl_pm.run task=bigtech6 algorithm=hierarchical data=files data.path=prices.csv
    python -m benchmarl_pm.run -m seed=0,1,2,3 hydra/launcher=joblib
    python -m benchmarl_pm.run --config-dir my_conf task=my_universe

  `benchmarl-pm --help` lists the commands for finished runs, sweeps and studies.

  == Groups (group=option) ==

  $APP_CONFIG_GROUPS

  == Settings (key=value) ==

  $CONFIG
