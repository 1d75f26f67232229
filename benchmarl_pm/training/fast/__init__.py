"""PPO on MLPs with a closed-form backward pass, compiled by numba."""
