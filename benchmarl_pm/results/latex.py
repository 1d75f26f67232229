"""A page's table as LaTeX, in which text stays text."""

import re
from collections.abc import Iterable

from benchmarl_pm.results.page import Table

MOST_ROWS = 40  # a longer table breaks across pages

_SYMBOLS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # at the start of a row, \\ would take them for its own
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
    "√": r"$\surd$",
}
# pdfLaTeX knows accented Latin letters, but not these.
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SYMBOLS |= {
    letter: f"$\\{name}$" for letter, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True)
}


def escaped(text: str) -> str:
    text = " ".join(text.split())  # a blank line would end the cell
    text = re.sub(r"(?<![^\s(])-(?=\d)", "−", text)  # the sign of a number
    return re.sub(r"-(?=-)", "-{}", text.translate(str.maketrans(_SYMBOLS)))  # two hyphens would make a dash


def latex(table: Table, warning: str = "") -> str:
    """A float to `\\input`, labelled tab:NAME. It shrinks if it is wider than the line. `warning` ends its caption."""
    headings = table.headings
    columns = "l" + ("l" if table.prose else "r") * (len(headings) - 1)
    caption = rf"\caption{{{escaped(f'{table.caption} {warning}')}}}\label{{tab:{table.name}}}"
    head = [r"\toprule", _row(headings), r"\midrule"]
    body = [*(_row(row.get(heading, "") for heading in headings) for row in table.rows), r"\bottomrule"]
    if len(table.rows) > MOST_ROWS:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}",
            rf"\begin{{longtable}}{{{columns}}}",
            *[caption + r"\\", *head, r"\endfirsthead"],
            *[*head, r"\endhead"],
            *body,
            r"\end{longtable}",
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}",
            r"\centering",
            caption + r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *head,
            *body,
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join([*lines, ""])


def _row(cells: Iterable[str]) -> str:
    return " & ".join(map(escaped, cells)) + r" \\"
