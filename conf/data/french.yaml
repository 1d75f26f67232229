# Kenneth French's data library, downloaded once and cached. Its portfolios have dividends and no survivorship bias.
source: french
dataset: 30_Industry_Portfolios_daily # a file's name in the library, less _CSV.zip
factors: F-F_Research_Data_Factors_daily # has the market Mkt and the rate RF; read if the task names what `dataset` lacks
weighting: value # or equal: of the stocks within each portfolio
cache: null # a folder; null: your user cache folder
