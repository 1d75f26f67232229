# Kou et al.'s twenty large consumer companies.
defaults: [stocks, _self_]

tickers: [WMT, COST, PG, KO, PEP, MCD, NKE, SBUX, TGT, HD, LOW, TJX, ROST, DG, DLTR, YUM, CMG, DPZ, ORLY, AZO]
caveat: >-
  These stocks were chosen after the fact from companies that survived and grew large, which flatters every
  long-only figure.
