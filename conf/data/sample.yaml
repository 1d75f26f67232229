# The daily closes that skfolio ships: 20 S&P 500 stocks and the index (SP500), 1990 to 2022. Needs no network.
source: sample
