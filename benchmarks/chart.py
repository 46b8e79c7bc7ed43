"""The ratios of a benchmark run as an SVG chart, on a logarithmic scale."""

import math
from html import escape

ROW, LEFT, LEVEL, OCTAVE, WIDTH = 20, 150, 230, 70, 680


def chart(ratios: dict[str, float]) -> str:
    """A bar for each workload, from the line where the fastest peer is level with cotan."""

    def across(ratio: float) -> float:
        return max(LEFT, min(WIDTH - 50, LEVEL + OCTAVE * math.log2(ratio)))

    def label(x: float, y: float, anchor: str, text: str) -> str:
        return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'

    bottom = ROW * (len(ratios) + 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 2 * ROW}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        label(WIDTH / 2, ROW, "middle", "The fastest peer's time over cotan's"),
    ]
    for tick in 0.5, 1, 2, 4, 8, 16, 32:
        colour = "black" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{across(tick)} {2 * ROW}V{bottom}" stroke="{colour}"/>')
        parts.append(label(across(tick), bottom + ROW, "middle", f"{tick}×"))
    for row, name in enumerate(sorted(ratios, key=ratios.__getitem__, reverse=True), start=2):
        middle, end = ROW * row + ROW // 2, across(ratios[name])
        colour = "#2b6cb0" if ratios[name] >= 1 else "#c53030"
        parts += [
            label(LEFT - 8, middle + 4, "end", name),
            f'<path d="M{LEVEL} {middle}H{end:.1f}" stroke="{colour}" stroke-width="14"/>',
            label(max(end, LEVEL) + 5, middle + 4, "start", f"{ratios[name]:.2f}×"),
        ]
    return "\n".join([*parts, "</svg>\n"])
