# The S&P 500's most volatile stocks of 2023, less PARA and WBD. Kou et al. do not list theirs.
defaults: [stocks, _self_]

tickers: [SMCI, ENPH, KEY, ALGN, GNRC, FSLR, TSLA, PAYC, CCL, NCLH, NVDA, MPWR, ALB, AMD, "ON"]
caveat: >-
  These stocks were picked by their volatility in 2023 from the S&P 500's members of March 2025. Figures before 2024
  carry hindsight, and companies that left the index are missing throughout.
