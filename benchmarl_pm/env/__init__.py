"""The batched market game, its TorchRL, PettingZoo and Gymnasium envs, and its BenchMARL tasks."""
