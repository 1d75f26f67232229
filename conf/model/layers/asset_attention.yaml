# The asset-wise model, with attention across assets.
defaults: [asset_wise, _self_]

heads: 2
