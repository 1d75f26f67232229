"""What vendors call their columns. Within each list, an earlier word wins."""

# ruff: noqa: SIM905
import re
from functools import lru_cache

DATES = """datetime date tradedate datadate pricedate timestamp time day dt month observationdate effectivedate opentime
    windowstart starttime unixtime unix epoch ts t dlycaldt mthcaldt caldt datum fecha data dates""".split()
CLOCKS = ["time", "uhrzeit"]
TICKERS = "ticker symbol tickers symbols tic ric tscode code asset instrument security stock cusip name".split()
IDS = "permno lpermno gvkey permid permaticker figi compositefigi securityid secid conid isin sedol".split()
CURRENCY_COLUMNS = "currency currencycode ccy crncy curcdd curcdm währung devise moneda".split()
FIELDS = {
    "adjusted": """adjclose adjustedclose closeadj closeadjusted adjusted adjcloseprice adjustedcloseprice adjcp
        adjustedclosingprice adjprice adjustedprice""".split(),
    "close": """close closelast closeprice closingprice closing pxlast lastprice price prc dlyprc mthprc prccd prccm
        schlusskurs schluss zuletzt clôture dernier cierre último""".split(),
    "open": "open openprice pxopen eröffnung ouverture apertura".split(),
    "high": "high highprice pxhigh hoch plushaut máximo".split(),
    "low": "low lowprice pxlow tief plusbas mínimo".split(),
    "volume": "volume vol pxvolume totalvolume volumen".split(),
}
EVIDENCE = {  # of splits: see `market.adjustment`
    "previous": "preclose prevclose previousclose priorclose prevcloseprice previouscloseprice precloseprice".split(),
    "change": """ret dlyret mthret return returns totalreturn dailyreturn monthlyreturn retx pctchg pctchange changepct
        changepercent percentchange chgpct1d change chg""".split(),
    "factor": """splitfactor splitratio splitcoefficient stocksplits stocksplit splits split cfacpr dlycumfacpr ajexdi
        ajexm adjfactor adjustmentfactor cumulativefactor cumadjfactor cumsplitfactor factor""".split(),
    "new_shares": ["facpr", "disfacpr"],  # for each old one, as CRSP counts them: 1 in a 2:1 split
}
# Also tickers, so they name the close only where the table is plainly not one column per ticker.
OTHER_CLOSES = ["last", "settle", "nav", "value"]
FIELD_NAMES = {"dividends", "stocksplits", "capitalgains", "change", "facpr"}
FIELD_NAMES = FIELD_NAMES.union(*FIELDS.values(), EVIDENCE["previous"])


@lru_cache(2**14)
def key(name: str) -> str:
    """A column's name without case, punctuation, units, remarks or numbering, as in `4. Close (USD)` or `Close.1`."""
    extras = r"^\d+[a-z]?\. |\.\d$|(?<=.)[(\[](?!adj).*| (adjusted )?close price adjusted.*|[\W_]"
    return re.sub(extras, "", name.lower())
