"""numba's kernels: PPO on MLPs with a closed-form backward pass, and the CPU's layers for the general learner."""
