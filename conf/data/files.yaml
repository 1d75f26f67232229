# Your own prices: wide or long; CSV, TSV, Parquet or Excel (docs/files.md).
source: files
path: ??? # a file, or a folder of them
values: prices # or returns (0.01 is 1%) or percent_returns, which are compounded into prices
adjusted: false # true: you vouch that the prices are adjusted for splits, so a large move is real
weighting: value # or equal: which table to read in a file from Kenneth French's library

# --- Needed only where a file leaves room for doubt; the message then names the key.
date_order: null # dmy, mdy or ymd, for dates such as 01/02/2024
decimal: null # point or comma, for numbers such as 1,234
date_column: null
ticker_column: null
price_column: null # its name or, in a file with no header, its position from 1
sheet: null # of a workbook
encoding: null # of text that is not UTF-8, UTF-16 or Windows-1252

# --- The exchange's clock
timezone: America/New_York # stamps in UTC are moved to it
close_hour: 16 # today's bar is unfinished, and left out, until then
calendar: XNYS # whose holidays explain a lack of prices: a name from exchange_calendars, such as XLON
