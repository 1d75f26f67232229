# Sood et al.'s rolling windows. They start where task.train does, and each is one test period later than the last.
name: rolling
seeds: 5 # trainings a window, from `seed` up
keep: 1 # the best so many on validation are tested, with their weights averaged
warm_start: true # the best on validation starts all the next window's trainings; false: they start anew
windows: 10 # null: as many as fit
train_months: 60
validation_months: 12
test_months: 12
long_test: false # true: report the last window's policy on task.test, not the windows' tests stitched together
