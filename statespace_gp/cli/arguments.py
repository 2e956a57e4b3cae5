"""The command's options. This imports only the standard library, so that help is instant."""

import argparse
import codecs
import math
from collections.abc import Sequence
from typing import Any, NoReturn

PROGRAM = "statespace-gp"
KERNELS = {
    "matern12": "Matern12",
    "matern32": "Matern32",
    "matern52": "Matern52",
    "matern72": "Matern72",
    "sho": "SHO",
}
MOST_DENSE_POINTS = 10_000
_TIME_FORMATS = ("day-first", "month-first", "excel", "unix", "unix-ms", "number")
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
        _add_model(command.add_argument_group("model").add_argument, name)
        _add_columns(command)
        _add_spelling(command.add_argument_group("how the file is written").add_argument)
        _add_output(command.add_argument_group("output").add_argument)

    # argparse would take a marker such as -1e30 or -99,9 for an option.
    words, joined = iter(argv), []
    for word in words:
        marker = next(words, None) if word == "--missing" else None
        joined.append(word if marker is None else f"{word}={marker}")
    return parser.parse_args(joined)


def _add_model(add: Any, command: str) -> None:
    if command == "forecast":
        add(
            "--horizon",
            type=_horizon,
            default=12,
            help="steps, or a duration such as '2 years' (default: 12)",
        )
        add(
            "--level",
            type=_level,
            action="append",
            help="an interval to give; may be repeated (default: 0.8 and 0.95)",
        )
    if command in ("forecast", "decompose"):
        add(
            "--period",
            type=_period,
            action="append",
            help="a season's length: for dates, in steps or as a duration; 1 for none; "
            "may be repeated (default: found from the data)",
        )
    if command == "decompose":
        add(
            "--log",
            action="store_true",
            help="decompose the logarithm, for seasons that grow with the level",
        )
    if command == "spectrum":
        add("--peaks", action="store_true", help="write the peaks in place of the whole spectrum")
        add("--detrend", action="store_true", help="subtract a straight line first")
        add(
            "--max-freq",
            type=float,
            metavar="FREQ",
            help="the highest frequency to search, for uneven times",
        )
        add("--level", type=_level, default=0.95, help="of the intervals (default: 0.95)")
    if command == "compare":
        add(
            "--kernel",
            type=str.lower,
            choices=KERNELS,
            default="matern32",
            help="(default: matern32)",
        )
        add(
            "--points",
            type=_points,
            default=2000,
            metavar="N",
            help=f"use the latest N values, at most {MOST_DENSE_POINTS} (default: 2000)",
        )
    add(
        "--jobs",
        type=_count,
        default=1,
        metavar="N",
        help="processes to use for many series (default: 1)",
    )


def _add_columns(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group(
        "columns",
        "Give a name, or a number from 1. Each is found from the table where that is clear; "
        "'none' turns a guess off.",
    ).add_argument
    add("--time", metavar="COLUMN", help="dates or numbers, or a list such as year,month,day")
    add("--value", metavar="COLUMN", help="the series")
    add("--error", metavar="COLUMN", help="each value's standard deviation")
    add("--id", metavar="COLUMN", help="which series each row belongs to")


def _add_spelling(add: Any) -> None:
    add(
        "--missing",
        action="append",
        default=[],
        metavar="MARK",
        help="a number or word that marks a missing value; may be repeated; "
        "'none' if numbers such as -999 are data",
    )
    add(
        "--time-format",
        type=_time_format,
        metavar="FORMAT",
        help=f"{', '.join(_TIME_FORMATS)}, or a pattern such as %%d.%%m.%%y",
    )
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--sep", type=_separator, help="the separator: a character, tab or space")
    add(
        "--encoding",
        type=_encoding,
        default="utf-8",
        help="such as cp1252 or utf-16 (default: utf-8)",
    )


def _add_output(add: Any) -> None:
    add("--out", metavar="FILE", help="write the CSV here")
    add("--plot", metavar="FILE", help="draw the result in a .png, .svg or .pdf file")
    add(
        "--plain-ids",
        action="store_true",
        help="put no ' before ids that a spreadsheet would take for formulas, numbers or dates",
    )
    add("--quiet", action="store_true", help="write no notes")


def _require(condition: bool, what: str, text: str) -> None:
    if not condition:
        raise argparse.ArgumentTypeError(f"must be {what}, got {text!r}")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _count(text: str) -> int:
    _require(text.isdecimal() and int(text) > 0, "a positive whole number", text)
    return int(text)


def _points(text: str) -> int:
    _require(_count(text) <= MOST_DENSE_POINTS, f"at most {MOST_DENSE_POINTS}", text)
    return int(text)


def _horizon(text: str) -> int | str:
    return text if math.isnan(_number(text)) else _count(text)


def _period(text: str) -> float | str:
    return text if math.isnan(_number(text)) else float(text)


def _level(text: str) -> float:
    _require(0 < _number(text) < 1, "a fraction such as 0.9", text)
    return float(text)


def _time_format(text: str) -> str:
    choices = f"{', '.join(_TIME_FORMATS)} or a pattern such as %d.%m.%y"
    _require(text in _TIME_FORMATS or "%" in text, choices, text)
    return text


def _separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    _require(len(separator) == 1 and separator not in '"\r\n', "one character, tab or space", text)
    return separator


def _encoding(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        _require(False, "an encoding such as cp1252", text)
    return codecs.lookup(text).name
