# Choi's setting on funds that track the 11 sector indices, with dividends.
defaults: [sector_pm, _self_]

tickers: [XLE, XLB, XLI, XLY, XLP, XLV, XLF, XLK, VOX, XLU, VNQ] # XLC and XLRE start too late to train on
benchmark: SPY
