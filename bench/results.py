"""Results as a Markdown table, as JSON, and as an SVG bar chart."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from processes import note

OURS, THEIRS, INK, FAINT = "#1f6feb", "#a8b1bb", "#1f2328", "#59636e"


@dataclass(frozen=True)
class Figure:
    label: str
    value: float
    unit: str = "/s"
    setup: str = ""

    def __str__(self) -> str:
        return f"{self.value:,.0f}/s" if self.unit == "/s" else f"{self.value:.2f} {self.unit}"


@dataclass(frozen=True)
class Comparison:
    """Our figure beside another. The target is for their ratio, or for ours if it stands alone."""

    row: int
    work: str
    ours: Figure
    other: Figure | None = None
    at_least: float | None = None
    at_most: float | None = None
    # False if the load was not the one that the row describes. `ours.setup` then says why.
    valid: bool = True

    @property
    def score(self) -> float:
        return self.ours.value / self.other.value if self.other else self.ours.value

    @property
    def met(self) -> bool | None:
        if self.at_least is not None:
            return self.valid and self.score >= self.at_least
        return None if self.at_most is None else self.valid and self.score <= self.at_most

    def cells(self) -> list[str]:
        unit = "×" if self.other else f" {self.ours.unit}"
        bounds = [("≥", self.at_least), ("≤", self.at_most)]
        target = "".join(f"{sign} {bound:g}{unit}" for sign, bound in bounds if bound is not None)
        return [
            str(self.row),
            self.work,
            _with_setup(str(self.ours), self.ours),
            _with_setup(f"{self.other.label}: {self.other}", self.other) if self.other else "",
            f"{self.score:.2f}×" if self.other else "",
            target,
            {True: "yes", False: "**no**", None: ""}[self.met],
        ]


def _with_setup(text: str, figure: Figure) -> str:
    return f"{text} ({figure.setup})" if figure.setup else text


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def save(path: Path, content: object) -> None:
    """Text as it is, and anything else as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content, indent=1)
    path.write_text(text + "\n", encoding="utf-8")
    note(f"wrote {path}")


def chart(comparisons: Sequence[Comparison], caption: str) -> str:
    """A pair of bars for each comparison, each pair to its own scale."""
    width, left, longest, step = 760, 190, 400, 78
    pairs = [(each, each.other) for each in comparisons if each.other]
    height = 64 + step * len(pairs)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" role="img">',
        "<title>Railstock beside its peers</title>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]

    def text(x: float, y: float, words: str, style: str = "", colour: str = INK) -> None:
        parts.append(
            f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}" {style}>{escape(words)}</text>'
        )

    text(16, 26, caption, colour=FAINT)
    for position, (each, other) in enumerate(pairs):
        top = 60 + step * position
        hint = "" if each.ours.unit == "/s" else " (shorter is better)"
        text(16, top, each.work + hint, 'font-weight="bold"')
        ratio_style = 'text-anchor="end" font-size="18" font-weight="bold"'
        text(width - 16, top + 36, f"{each.score:.2f}×", ratio_style)
        for y, figure, colour in [(top + 9, each.ours, OURS), (top + 31, other, THEIRS)]:
            length = longest * figure.value / max(each.ours.value, other.value)
            text(left - 8, y + 14, figure.label, 'text-anchor="end"', FAINT)
            size = f'width="{length:.1f}" height="18"'
            parts.append(f'<rect x="{left}" y="{y}" {size} rx="2" fill="{colour}"/>')
            text(left + length + 6, y + 14, str(figure))
    return "\n".join([*parts, "</svg>"])
