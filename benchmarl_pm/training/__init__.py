"""Learning: the BenchMARL experiment, its learners and models, checkpoints, windows and trained policies."""
