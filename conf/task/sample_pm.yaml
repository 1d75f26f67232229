# Twenty S&P 500 stocks that need no network, daily.
defaults:
  - override /data@_global_.data: sample

tickers: [AAPL, AMD, BAC, BBY, CVX, GE, HD, JNJ, JPM, KO, LLY, MRK, MSFT, PEP, PFE, PG, RRC, UNH, WMT, XOM]
benchmark: SP500 # a price index, whereas the stocks' prices include dividends
train: [2006-01-01, 2013-12-31]
validation: [2014-01-01, 2014-12-31]
test: [2015-01-01, 2022-12-28]
cost_bps: 5
caveat: These 20 stocks were picked knowing that they survived to 2022, which flatters every portfolio of them.
