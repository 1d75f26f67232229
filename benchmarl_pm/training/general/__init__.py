"""The general learner: PPO, SAC, DDPG and the direct learner in plain torch, with any model, on any device.

It trains the weights, and keeps the optimisers' state, of ordinary BenchMARL experiments: one for each seed.
Tensors are (seeds, agents, frames, ...), and a frame is a turn of the game and the agents' holdings.
"""
