# Kou et al.'s held-out universe of ten health care companies.
defaults: [stocks, _self_]

tickers: [JNJ, UNH, PFE, ABBV, MRK, LLY, TMO, ABT, DHR, BMY]
caveat: >-
  These stocks were chosen after the fact from companies that survived and grew large, which flatters every
  long-only figure.
