# Windows that cover task.test. Each trains on everything from the start of task.train up to its own validation period.
name: expanding
seeds: 1 # trainings a window, from `seed` up
keep: 1 # the best so many on validation are tested, with their weights averaged
warm_start: true # the best on validation starts all the next window's trainings; false: they start anew
windows: null # null: as many as task.test needs
validation_months: 12
test_months: 12
