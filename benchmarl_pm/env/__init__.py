"""The batched market game, its TorchRL, PettingZoo and Gymnasium faces, and its BenchMARL tasks."""
