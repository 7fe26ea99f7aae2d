"""A table as it goes into a paper."""

import re
import textwrap

import pandas as pd
from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

# In text, these would be misprinted, set in a bitmap font, or read as an argument of the line break before them.
_SYMBOLS = {"|": "$|$", "²": "$^2$", "ᵢ": "$_i$", "ₗ": "$_l$", "†": r"$\dagger$", "[": "{[}", "]": "{]}", "*": "{*}"}
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[UnicodeToLatexConversionRule(RULE_DICT, str.maketrans(_SYMBOLS)), "defaults"],
    # A character that LaTeX cannot set would stop the whole paper.
    unknown_char_policy=lambda _: "?",
    unknown_char_warning=False,
)
_LETTERS_IN_A_HEADING = 12


def in_words(key: str) -> str:
    """A config key as a paper would print it: model.weight_variance is the weight variance."""
    if not re.fullmatch(r"[a-z_]\w*(\.\w+)+", key):
        return key
    group, _, name = key.rpartition(".")
    return (name if group == "model" else f"{group.rpartition('.')[2]} {name}").replace("_", " ")


def _escaped(text: str) -> str:
    return _ENCODER.unicode_to_latex(text.replace("\n", " "))


def _heading(text: str) -> str:
    lines = map(_escaped, textwrap.wrap(text, _LETTERS_IN_A_HEADING, break_long_words=False, break_on_hyphens=False))
    return r"\multicolumn{2}{c}{\shortstack{" + r"\strut\\".join(lines) + r"\strut}}"


def _halves(cell: str) -> str:
    """Split before the decimal point, so that the points of a column align."""
    whole, rest = re.split(r"(?=[.e ]|$)", cell, maxsplit=1)
    space = "~" if rest.startswith(" ") else ""
    return f"{_escaped(whole)} & {space}{_escaped(rest.strip())}"


def latex_table(frame: pd.DataFrame, keys: int, caption: str) -> str:
    """The first `keys` columns are labels. It needs booktabs, and shrinks to the line if graphicx is loaded too."""
    headings = [*(_escaped(in_words(key)) for key in frame.columns[:keys]), *map(_heading, frame.columns[keys:])]
    rows = [[*map(_escaped, cells[:keys]), *map(_halves, cells[keys:])] for cells in frame.to_numpy()]
    lines = [
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{_escaped(caption)}}}\smallskip",
        r"\providecommand{\resizebox}[3]{#3}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * keys}{'r@{}l' * (frame.shape[1] - keys)}}}",
        r"\toprule",
        " & ".join(headings) + r" \\",
        r"\midrule",
        *(" & ".join(cells) + r" \\" for cells in rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
