# The asset-wise model, with attention across assets in place of their mean.
name: asset_attention
hidden_size: 16
heads: 2
