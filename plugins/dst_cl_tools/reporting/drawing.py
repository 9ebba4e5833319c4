"""The style of every plot, and its way into a page."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from attrs import frozen
from matplotlib import colormaps, style
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct to colour-blind readers, and three of Tol's.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222"),
    *("#882255", "#999933", "#888888"),
)
WIDTH = 4.6
"""In inches, as all sizes are. It still reads on a phone."""

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}


@frozen(kw_only=True)
class Plot:
    name: str
    caption: str
    svg: str
    wide: bool
    """Whether a narrow screen should scroll it, where shrinking would make it unreadable."""


def distinct_colours(count: int) -> list[str]:
    if count <= len(COLOURS):
        return [*COLOURS[:count]]
    return [to_hex(colormaps["turbo"](place / (count - 1))) for place in range(count)]


@contextmanager
def styled() -> Iterator[None]:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def new_axes(width: float, height: float) -> Axes:
    """Axes of this size. The labels around them take whatever room they need."""
    return Figure((width, height)).add_axes((0, 0, 1, 1))


def finished(axes: Axes, name: str, caption: str) -> Plot:
    figure, text = axes.figure, io.StringIO()
    assert isinstance(figure, Figure)
    metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with style.context({"svg.hashsalt": name}):  # The same runs then give the same bytes.
        figure.savefig(text, format="svg", metadata=metadata, bbox_inches="tight", pad_inches=0.06)
    svg = re.sub(r'<g id="[^"]*"', "<g", text.getvalue()[text.getvalue().index("<svg") :])
    points = float(re.findall(r'width="([\d.]+)pt"', svg)[0])
    return Plot(name=name, caption=caption, svg=svg, wide=points / 72 > WIDTH + 0.6)
