# Train on task.train, select on task.validation and test on task.test.
name: split
seeds: 1 # trainings, from `seed` up; the best on validation is the one tested
