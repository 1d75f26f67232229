"""Price files into bars: `cells` splits cells, `header` finds the table, `layout` names its columns, `reader` joins."""

from benchmarl_pm.market.files.reader import file_quotes, read_bars, read_series

__all__ = ["file_quotes", "read_bars", "read_series"]
