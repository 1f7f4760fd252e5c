"""Tables, as text for a terminal and as HTML for a notebook."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

_MOST_ROWS = 40  # A longer table shows only its two ends in a notebook.
_END_ROWS = 8
_WIDEST_CELL = 80


@dataclass(frozen=True)
class Table:
    """`row(i)` gives the cells of a row, so that those which are not shown cost nothing."""

    caption: str
    headings: Sequence[str]
    length: int
    row: Callable[[int], Sequence[Any]]
    note: str = ""

    @classmethod
    def of_columns(cls, caption: str, columns: Mapping[str, Any], note: str = "") -> Table:
        length = len(next(iter(columns.values())))
        return cls(caption, list(columns), length, lambda at: [each[at] for each in columns.values()], note)

    @classmethod
    def of_one_row(cls, caption: str, cells: Mapping[str, Any], note: str = "") -> Table:
        return cls(caption, list(cells), 1, lambda _: list(cells.values()), note)

    def text(self) -> str:
        """Every row, without the caption."""
        rows = [self.headings, *([*map(_as_text, self.row(at))] for at in range(self.length))]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths, strict=True)).rstrip() for row in rows]
        return "\n".join(lines + [self.note] * bool(self.note))

    def html(self) -> str:
        is_cut = self.length > _MOST_ROWS
        shown = [*range(_END_ROWS), *range(self.length)[-_END_ROWS:]] if is_cut else range(self.length)
        rows = [_html_row("td", self.row(at)) for at in shown]
        if is_cut:
            rows.insert(_END_ROWS, self._across(f"… {self.length - 2 * _END_ROWS:,} more rows …", "center"))
        # The two classes stop MathJax from reading a name with dollar signs as a formula.
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><table>'
            f"<thead>{self._across(self.caption, 'left', 'th')}{_html_row('th', self.headings)}</thead>"
            f"<tbody>{''.join(rows)}{self._across(self.note, 'left') if self.note else ''}</tbody>"
            "</table></div>"
        )

    def _across(self, text: str, side: str, tag: str = "td") -> str:
        style = f'colspan="{len(self.headings)}" style="text-align: {side}"'
        return f"<tr><{tag} {style}>{escape(text)}</{tag}></tr>"


class Tabular:
    """An object that a notebook shows as a table."""

    def _as_table(self) -> Table:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return self._as_table().html()


def _html_row(tag: str, cells: Sequence[Any]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(_as_text(cell))}</{tag}>' for cell in cells)}</tr>"


def _as_text(cell: Any) -> str:
    if isinstance(cell, float | np.floating):
        return f"{cell + 0.0:.6g}"
    text = "" if cell is None else str(cell)
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…"
