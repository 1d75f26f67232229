"""numba's kernels: PPO on MLPs with a closed-form backward pass, and the CPU's layers for the general learner.

numba renews a cached kernel only when the kernel's own file changes: after editing one that others call, delete this
folder's `__pycache__`.
"""
