# Expanding windows for decades of data: each selects on one year and is tested on the next five.
defaults: [expanding, _self_]

test_months: 60
