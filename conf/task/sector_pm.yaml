# Choi's setting: the 11 S&P 500 sector indices, daily, with no costs.
# If Yahoo lacks the history of any, the run takes all the funds of sector_funds.yaml instead, and says so.
tickers:
  - ^GSPE # Energy
  - ^SP500-15 # Materials
  - ^SP500-20 # Industrials
  - ^SP500-25 # Consumer Discretionary
  - ^SP500-30 # Consumer Staples
  - ^SP500-35 # Health Care
  - ^SP500-40 # Financials
  - ^SP500-45 # Information Technology
  - ^SP500-50 # Communication Services
  - ^SP500-55 # Utilities
  - ^SP500-60 # Real Estate
benchmark: ^GSPC # a price index, like the sectors
vix: ^VIX
train: [2006-01-01, 2013-12-31]
validation: [2014-01-01, 2014-12-31]
test: [2015-01-01, 2023-12-31]
