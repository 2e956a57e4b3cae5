"""Draws results in a picture file. It does without pyplot, so that no display is needed."""

import io

from matplotlib.figure import Figure

from . import printable
from .commands import Result


def draw(results: dict[str, Result], time_name: str, value_name: str, form: str) -> bytes:
    """Stack the results' panels, each under its series' id, in the file format `form`."""
    panels = [result.panels for result in results.values()]
    figure = Figure(figsize=(9, 1.8 + 2.2 * sum(panels)), layout="constrained")
    frames = figure.subfigures(len(panels), squeeze=False, height_ratios=panels)[:, 0]
    for frame, (label, result) in zip(frames, results.items(), strict=True):
        axes = frame.subplots(result.panels, sharex=True, squeeze=False)[:, 0]
        result.draw(axes)
        title = f"{label}: {value_name}" if label else value_name
        axes[0].set_title(printable(title[:100]), parse_math=False, usetex=False)
        if axes[-1].get_xlabel() == "t":
            axes[-1].set_xlabel(printable(time_name[:100]), parse_math=False, usetex=False)
        for ax in axes[:-1]:
            ax.set_xlabel("")
    picture = io.BytesIO()
    figure.savefig(picture, format=form, dpi=120)
    return picture.getvalue()
