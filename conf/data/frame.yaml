# A DataFrame that is given in Python as `prices=`. It is read by the same rules as a file.
defaults: [files, _self_]

source: frame
path: null
