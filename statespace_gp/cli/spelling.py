"""Says from its spelling alone whether a cell is a number, a date, a time of day or a word."""

import calendar
import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Literal

Kind = Literal["number", "date", "clock", "text", "missing"]

MISSING_WORDS = frozenset(
    ["", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "missing", "\\n", "\\nodata",
     "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "...", "?"]
)  # fmt: skip
MONTHS = {
    name.lower(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
    if number
}
_WEEKDAYS = {name.lower() for name in (*calendar.day_name, *calendar.day_abbr)}

QUARTER = re.compile(
    r"(?P<y>[12]\d{3})[-:/ ]?Q(?P<q>[1-4])|Q(?P<Q>[1-4])[-/ ]?(?P<Y>[12]\d{3})", re.I
)
WEEK = re.compile(r"\d{4}-?W\d\d")
_NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}\N{EN DASH}($€£¥\s]*([.,]?\d[\d.,'\N{RIGHT SINGLE QUOTATION MARK}\s]*"
    r"([ed][-+\N{MINUS SIGN}]?\d+)?|inf|infinity)[-)%$€£¥\s]*",
    re.I,
)
_CLOCK = re.compile(
    r"(?<!\d)\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>[.,]\d+)?)?(?P<half>\s?[ap]m)?"
    r"(?P<zone>\s?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?))?$",
    re.I,
)
# A date's shape has Y for four digits, n for one or two, and b for a month's name.
_READINGS = {
    "Ynn": ["Ymd"], "nnY": ["dmY", "mdY"], "nnn": ["dmy", "mdy", "ymd"],
    "nbY": ["dbY"], "bnY": ["bdY"], "Ybn": ["Ybd"], "nbn": ["dby"], "bnn": ["bdy"],
    "Yn": ["Ym"], "nY": ["mY"], "Yb": ["Yb"], "bY": ["bY"], "bn": ["by"],
}  # fmt: skip


def kind_of(cell: str, missing: Collection[str] = MISSING_WORDS) -> Kind:
    if cell.lower() in missing:
        return "missing"
    if date_patterns(cell) or QUARTER.fullmatch(cell) or WEEK.fullmatch(cell):
        return "date"
    if _NUMBER.fullmatch(cell):
        return "number"
    return "clock" if _CLOCK.match(cell) else "text"


def usual_kind(cells: Iterable[str], missing: Collection[str]) -> Kind:
    """The commonest kind among the cells that are not missing. Text loses a tie."""
    counts = Counter(kind_of(cell, missing) for cell in cells)
    del counts["missing"]
    return max(counts, key=lambda kind: (counts[kind], kind != "text"), default="missing")


def date_patterns(cell: str) -> dict[str, str]:
    """Each order in which a cell might give a date, such as "dmY", and its `strptime` pattern."""
    if len(cell) > 60:
        return {}
    if compact := re.fullmatch(r"\d{8}T\d{6}(Z?)", cell):
        return {"Ymd": "%Y%m%dT%H%M%S" + "%z" * bool(compact[1])}
    clock = _CLOCK.search(cell)
    date = cell[: clock.start()] if clock else cell
    shape, template = "", ""
    for token in re.findall(r"\d+|[^\W\d]+|.", date):
        word, long = token.lower(), len(token) > 3
        if token.isdecimal():
            shape += {1: "n", 2: "n", 4: "Y"}.get(len(token), "?")
            template += "%{}"
        elif word in MONTHS:
            shape, template = shape + "b", template + ("%{:.0}B" if long else "%{}")
        elif word in _WEEKDAYS:
            template += "%A" if long else "%a"
        elif token in "-/.,TM年月日" or token.isspace():
            template += token
        else:
            return {}
    if len(shape) == 2 and _NUMBER.fullmatch(date):  # such as -0.1234
        return {}
    if clock:
        template += "%I:%M" if clock["half"] else "%H:%M"
        template += ":%S" * bool(clock["seconds"]) + (clock["fraction"] or "")[:1]
        template += "%f" * bool(clock["fraction"])
        for part, code in (("half", "%p"), ("zone", "%z")):
            if text := clock[part]:
                template += " " * text[0].isspace() + (
                    text[-3:] if text[-3:] in ("UTC", "GMT") else code
                )
    orders = _READINGS.get(shape, [])
    if "." in date and len(orders) > 1:
        orders = orders[:1]  # those who write 01.02.2024 put the day first
    return {order: template.format(*order) for order in orders if order != "ymd" or "-" in date}
