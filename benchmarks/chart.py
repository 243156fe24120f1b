"""A bar for each workload's speed against PyTorch, and a dot for that against ONNX Runtime, on a log scale."""

from html import escape
from math import log2

LABELS, OCTAVE, ROW, TOP = 480, 70, 16, 56
LEAST, MOST = -2, 4  # Powers of two. Ratios beyond them are drawn at the edge.


def _x(ratio):
    return round(LABELS + (min(max(log2(ratio), LEAST), MOST) - LEAST) * OCTAVE)


def chart(title, rows):
    width, height = _x(2**MOST) + 60, TOP + ROW * len(rows) + 8
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" style="font: 11px sans-serif">'
    yield f'<rect width="100%" height="100%" fill="white"/><text x="8" y="20" font-size="14">{escape(title)}</text>'
    for ratio in (2**power for power in range(LEAST, MOST + 1)):
        yield f'<path d="M{_x(ratio)} {TOP - 6}V{height}" stroke="{"#444" if ratio == 1 else "#ddd"}"/>'
        yield f'<text x="{_x(ratio)}" y="{TOP - 10}" text-anchor="middle">{ratio:g}×</text>'
    for place, row in enumerate(rows):
        y, ratio = TOP + ROW * place + ROW // 2, row.over("torch")
        label = escape(row.label)
        yield f'<text x="{LABELS - 8}" y="{y + 4}" text-anchor="end">{label}</text>'
        colour = "#2b7bba" if ratio >= 1 else "#d9822b"
        yield f'<path d="M{_x(1)} {y}H{_x(ratio)}" stroke="{colour}" stroke-width="11"/>'
        yield f'<text x="{width - 8}" y="{y + 4}" text-anchor="end">{ratio:.2f}</text>'
        if "onnx" in row.seconds:
            yield f'<circle cx="{_x(row.over("onnx"))}" cy="{y}" r="3" stroke="white"/>'
    yield "</svg>"
