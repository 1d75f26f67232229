# Kou et al.'s six largest technology companies.
defaults: [stocks, _self_]

tickers: [NVDA, MSFT, AAPL, GOOGL, AMZN, META]
caveat: >-
  These stocks were chosen after the fact from companies that survived and grew large, which flatters every
  long-only figure.
