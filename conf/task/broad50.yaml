# The S&P 500's most traded stocks of 2023. Kou et al. do not list theirs.
defaults: [stocks, _self_]

tickers: [TSLA, NVDA, AAPL, MSFT, AMZN, AMD, META, GOOGL, NFLX, AVGO, XOM, JNJ, UNH, JPM, ADBE, BAC, LLY, INTC, V,
  CVX, CRM, BA, DIS, HD, UBER, PANW, PYPL, MA, PFE, MU, COST, QCOM, ORCL, WMT, CSCO, PG, SCHW, TXN, PEP,
  NKE, TMO, MRK, BKNG, KO, ABBV, WFC, C, VZ, GS, AMAT]
caveat: >-
  These stocks were picked by their traded value in 2023 from the S&P 500's members of March 2025. Figures before
  2024 carry hindsight, and companies that left the index are missing throughout.
