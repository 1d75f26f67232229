# Train on task.train, select on task.validation and test on task.test.
name: split
seeds: 1 # trainings, from `seed` up
keep: 1 # the best so many on validation are tested, with their weights averaged
warm_start: true # read only where there are several windows
