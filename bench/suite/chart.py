"""A bar chart as SVG. It has no background, and its colours show on both light and dark pages."""

from collections.abc import Mapping
from html import escape

TEXT, OURS, THEIRS = "#757e88", "#2f81f7", "#8c959f"
WIDTH, LABELS, LONGEST_BAR, TOP, PITCH, BAR = 720, 240, 400, 58, 32, 22


def bar_chart(title: str, subtitle: str, ours: Mapping[str, float], theirs: Mapping[str, float]) -> str:
    bars = [(label, value, OURS) for label, value in ours.items()]
    bars += [(label, value, THEIRS) for label, value in theirs.items()]
    scale = LONGEST_BAR / max(value for _, value, _ in bars)
    height = TOP + PITCH * len(bars)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"',
        f'     role="img" font-family="system-ui, sans-serif" font-size="14" fill="{TEXT}">',
        f"  <title>{escape(title)}</title>",
        f'  <text y="18" font-size="16" font-weight="bold">{escape(title)}</text>',
        f'  <text y="39">{escape(subtitle)}</text>',
    ]
    for number, (label, value, colour) in enumerate(bars):
        top, length = TOP + PITCH * number, round(value * scale)
        lines += [
            f'  <text x="{LABELS - 10}" y="{top + 16}" text-anchor="end">{escape(label)}</text>',
            f'  <rect x="{LABELS}" y="{top}" width="{length}" height="{BAR}" rx="2" fill="{colour}"/>',
            f'  <text x="{LABELS + length + 8}" y="{top + 16}" font-weight="bold">{value:.1f} &#181;s</text>',
        ]
    return "\n".join([*lines, "</svg>", ""])
