"""Launching grids of runs, here or on a cluster, with or without W&B."""
