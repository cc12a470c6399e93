"""An analysis as HTML, for a notebook."""

from base64 import b64encode
from html import escape
from io import BytesIO
from itertools import islice
from typing import TYPE_CHECKING

from ..core.notices import Rank
from ..figures.drawing.style import new_figure

if TYPE_CHECKING:
    from .analysis import Analysis

MAX_ROWS = 60
DPI = 110


def as_html(analysis: "Analysis") -> str:
    kind = analysis.definition
    parts = [f"<h4>{escape(kind.title)}</h4>"]
    for notice in analysis.notices:
        if notice.rank == Rank.WARNING:
            parts.append(f"<p><b>Warning: {escape(notice)}</b></p>")
        elif notice.rank == Rank.NOTE:
            parts.append(f"<p>{escape(notice)}</p>")
    parts += [f"<p>{escape(sentence)}</p>" for sentence in kind.conclusion(analysis)]
    for sheet in islice(kind.sheets(analysis), 1):
        parts += [
            f"<p>{escape(sheet.caption)}</p>",
            sheet.cells.to_html(index=False, max_rows=MAX_ROWS, border=0),
        ]
    for drawing in islice(kind.drawings(analysis), 1):
        drawing.draw(figure := new_figure())
        figure.savefig(picture := BytesIO(), format="png", dpi=DPI)
        source = f"data:image/png;base64,{b64encode(picture.getvalue()).decode()}"
        parts += [f'<img src="{source}" alt="{escape(drawing.name)}">', f"<p>{escape(drawing.caption)}</p>"]
    return "\n".join(parts)
