# What BenchMARL's schemas have no key for. Every loop honours these.
# auto: the fastest loop that covers the whole configuration; general: the torch learner, even where the compiled PPO
# would do; stock: BenchMARL's loop.
loop: auto
normalize_advantage: false # within each minibatch, as Stable-Baselines3 does
lr_final: null # anneal experiment.lr linearly to this
keep_best: false # end with the weights, untrained ones included, that had the best validation reward
models: null # one entry an agent, of changes to `model`, as in [{num_cells: [32]}, {name: gru}]
callbacks: [] # your own BenchMARL callbacks, as module.Class
