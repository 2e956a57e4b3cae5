"""The progress bar of every slow job."""

from typing import Any


def progress_bar(progress: bool | None, leave: bool = False, **options: Any) -> Any:
    """A tqdm bar. Unless told otherwise, it shows only on a terminal, and after two seconds."""
    from tqdm import tqdm

    hidden = None if progress is None else not progress
    return tqdm(disable=hidden, delay=0 if progress else 2, leave=leave, **options)
