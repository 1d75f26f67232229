# Fifteen large utilities and consumer staples. Kou et al. do not list theirs.
defaults: [stocks, _self_]

tickers: [NEE, SO, DUK, AEP, SRE, D, EXC, XEL, PG, KO, PEP, PM, MO, MDLZ, CL]
caveat: >-
  These stocks were chosen after the fact from companies that survived and grew large, which flatters every
  long-only figure.
