"""Learning: the BenchMARL experiment, its learners and models, checkpoints, windows and trained policies."""

# The models that can trade any assets.
ASSET_WISE = ("asset_wise", "asset_attention", "asset_recurrent", "asset_deepsets", "asset_gnn", "asset_cnn")
