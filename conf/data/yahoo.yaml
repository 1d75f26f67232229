# Yahoo Finance through yfinance, adjusted for splits and dividends, and cached.
source: yahoo
interval: 1d # or 1h, 30m, 15m, 5m, 1m
cache: null # a folder; null: your user cache folder

# --- The exchange's clock
timezone: America/New_York
close_hour: 16 # today's bar is unfinished, and left out, until then
calendar: XNYS # whose holidays explain a lack of prices: a name from exchange_calendars, such as XLON
