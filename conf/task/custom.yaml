# Every series in your data, over its whole span: three fifths to train, a fifth to validate and a fifth to test.
train: auto
validation: auto
test: auto
history_days: auto # all that comes before the first period
