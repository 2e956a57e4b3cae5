"""The command's options. This imports only the standard library, so that help is instant."""

import argparse
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

_Reader = Callable[[str], Any]

PROGRAM = "statespace-gp"
KERNELS = {name.lower(): name for name in ("Matern12", "Matern32", "Matern52", "Matern72", "SHO")}
_MOST_POINTS = 10_000  # for the dense solver
_STYLES = ("day-first", "month-first", "excel", "unix", "unix-ms", "number")
_FORMATS = f"{', '.join(_STYLES)} or a pattern such as %d.%m.%y"
_COMMANDS = {
    "forecast": "forecast a series, with intervals",
    "decompose": "split a series into its trend, seasons and short-term variation",
    "spectrum": "estimate a series' spectrum and the periods of its peaks",
    "compare": "fit a GP, and check the linear-time solver against the dense one",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: error: {message} (see {self.prog} --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:  # type: ignore[override]
        from importlib.metadata import distributions

        print(PROGRAM, next((d.version for d in distributions(name=PROGRAM)), "(not installed)"))
        parser.exit()


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Read the arguments, or exit with help or a one-line error."""
    parser = _Parser(
        prog=PROGRAM,
        description="Gaussian processes for the time series in a CSV, TSV or whitespace table. "
        "Results go to standard output as CSV, and notes to standard error.",
        epilog=f"example: {PROGRAM} forecast sales.csv --horizon 12 --plot sales.png",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            usage="%(prog)s FILE [options]",
        )
        command.prog = f"{PROGRAM} {name}"
        command.add_argument("file", metavar="FILE", help="the table, or - for standard input")
        _add_model(command, name)
        _add_shared(command)

    # argparse would take a marker such as -1e30 or -99,9 for an option.
    words, joined = iter(argv), []
    for word in words:
        marker = next(words, None) if word == "--missing" else None
        joined.append(word if marker is None else f"{word}={marker}")
    return parser.parse_args(joined)


def _group(command: argparse.ArgumentParser, *heading: str) -> Callable[..., Any]:
    """A function that adds an option under this heading, given its help and then its settings."""
    group = command.add_argument_group(*heading)
    return lambda option, text, **settings: group.add_argument(option, help=text, **settings)


def _add_model(command: argparse.ArgumentParser, name: str) -> None:
    add = _group(command, "model")
    if name == "forecast":
        text = "steps, or a duration such as '2 years' (default: 12)"
        add("--horizon", text, type=_or_duration(_count), default=12)
        text = "an interval to give; may be repeated (default: 0.8 and 0.95)"
        add("--level", text, type=_level, action="append")
    if name in ("forecast", "decompose"):
        text = "a season's length: for dates, in steps or as a duration; 1 for none; "
        text += "may be repeated (default: found from the data)"
        add("--period", text, type=_or_duration(float), action="append")
    if name == "decompose":
        add("--log", "take logarithms, for seasons that grow with the level", action="store_true")
    if name == "spectrum":
        add("--peaks", "write the peaks in place of the whole spectrum", action="store_true")
        add("--detrend", "subtract a straight line first", action="store_true")
        add("--max-freq", "the highest to search, for uneven times", type=float, metavar="FREQ")
        add("--level", "of the intervals (default: 0.95)", type=_level, default=0.95)
    if name == "compare":
        add("--kernel", "(default: matern32)", type=str.lower, choices=KERNELS, default="matern32")
        text = f"use the latest N values, at most {_MOST_POINTS} (default: 2000)"
        add("--points", text, type=_points, default=2000, metavar="N")
    add("--jobs", "processes for many series (default: 1)", type=_count, default=1, metavar="N")


def _add_shared(command: argparse.ArgumentParser) -> None:
    text = "Give a name, or a number from 1. Each is found from the table where that is clear; "
    add = _group(command, "columns", text + "'none' turns a guess off.")
    add("--time", "dates or numbers, or a list such as year,month,day", metavar="COLUMN")
    add("--value", "the series", metavar="COLUMN")
    add("--error", "each value's standard deviation", metavar="COLUMN")
    add("--id", "which series each row belongs to", metavar="COLUMN")

    add = _group(command, "how the file is written")
    text = "a number or word that marks a missing value; may be repeated; "
    text += "'none' if numbers such as -999 are data"
    add("--missing", text, action="append", default=[], metavar="MARK")
    add("--time-format", _FORMATS.replace("%", "%%"), type=_time_format, metavar="FORMAT")
    add("--decimal", "the decimal mark: . or ,", choices=[".", ","], metavar="MARK")
    add("--sep", "the separator: a character, tab or space", type=_separator)
    add("--encoding", "such as cp1252 or utf-16 (default: utf-8)", type=_encoding, default="utf-8")

    add = _group(command, "output")
    add("--out", "write the CSV here", metavar="FILE")
    add("--plot", "draw the result in a .png, .svg or .pdf file", metavar="FILE")
    text = "put no ' before ids that a spreadsheet would take for formulas, numbers or dates"
    add("--plain-ids", text, action="store_true")
    add("--quiet", "write no notes", action="store_true")


def _type(what: str, convert: _Reader, accept: Callable[[Any], Any]) -> _Reader:
    """An option's type, whose error says `what` it must be."""

    def read(text: str) -> Any:
        with suppress(ValueError, LookupError):
            if accept(value := convert(text)):
                return value
        raise argparse.ArgumentTypeError(f"must be {what}, got {text!r}")

    return read


def _or_duration(number: _Reader) -> _Reader:
    """Leave any text that is no number to the library, which reads durations."""

    def read(text: str) -> Any:
        try:
            float(text)
        except ValueError:
            return text
        return number(text)

    return read


_count = _type("a positive whole number", int, lambda count: count > 0)
_points = _type(f"at most {_MOST_POINTS}", _count, lambda count: count <= _MOST_POINTS)
_level = _type("a fraction such as 0.9", float, lambda level: 0 < level < 1)
_time_format = _type(_FORMATS, str, lambda text: text in _STYLES or "%" in text)
_encoding = _type("an encoding such as cp1252", str, "text".encode)
_separator = _type(
    "one character, tab or space",
    lambda text: {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text),
    lambda text: len(text) == 1 and text not in '"\r\n',
)
