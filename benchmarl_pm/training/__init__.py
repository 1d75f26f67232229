"""Learning: the BenchMARL experiment, its learners and models, checkpoints, windows and trained policies."""

ASSET_WISE = ("asset_wise", "asset_attention", "asset_recurrent")  # the models that can trade any assets
