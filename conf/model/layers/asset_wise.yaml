# One small network for every asset. It also applies model_needs/layers/asset_wise.yaml.
name: asset_wise
hidden_size: 16
