# Expanding windows for decades of data: each selects on five years and is tested on the next five.
defaults: [expanding, _self_]

validation_months: 60
test_months: 60
