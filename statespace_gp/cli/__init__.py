"""The ``statespace-gp`` command.

A file passes through `reader` (cells), `layout` (header and data rows), `roles` (which column is
which), `numbers` and `times` (their values), `commands` (the analysis) and `output`. `dataset`
joins the steps of reading, and `run` all of them. Nothing heavy is imported until the arguments
have been read.
"""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence

from .arguments import PROGRAM, parse

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports those signals


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or else the process's, and give its exit status."""
    if argv is None:
        # Sweeping the libraries' objects, as they load and at exit, is a third of a short run.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
    try:
        options = parse(sys.argv[1:] if argv is None else argv)
        from .run import run

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default", UserWarning)
            notes = run(options)
        # Notes wait for success, so that an error is the only line.
        cautions = dict.fromkeys(f"warning: {warning.message}" for warning in caught)
        for line in [*([] if options.quiet else notes), *cautions]:
            print(printable(line), file=sys.stderr)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it at exit
        return _PIPE_CLOSED
    except (KeyboardInterrupt, Exception) as error:
        if _interrupted(error):
            return _INTERRUPTED
        if not isinstance(error, OSError | ValueError | TypeError | ArithmeticError | MemoryError):
            raise
        print(printable(f"{PROGRAM}: error: {_describe(error)}"), file=sys.stderr)
        return 1
    return 0


def _interrupted(error: BaseException | None) -> bool:
    """Whether Ctrl-C lies behind an error. Compiled libraries wrap it in errors of their own."""
    if error is None:
        return False
    in_duckdb = str(error).startswith(("INTERRUPT Error", "Query interrupted"))
    own = in_duckdb or isinstance(error, KeyboardInterrupt)
    return own or _interrupted(error.__cause__ or error.__context__)


def _describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return "out of memory" if isinstance(error, MemoryError) else str(error)


def printable(text: str) -> str:
    """One line, without any control character from the file."""
    return "".join(c if c.isprintable() else " " for c in text)
