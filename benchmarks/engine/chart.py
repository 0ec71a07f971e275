"""A bar chart, as SVG that reads on a light or a dark page."""

from html import escape

ROW, LABELS, BARS = 28, 260, 380


def chart(rates: dict[str, int]) -> str:
    rows = []
    for n, (name, rate) in enumerate(sorted(rates.items(), key=lambda each: -each[1]), start=1):
        y, width = n * ROW + 8, round(BARS * rate / max(rates.values()))
        colour = "#2da44e" if name.startswith("greenloop") else "#8c959f"
        rows += [
            f'<text x="{LABELS - 8}" y="{y + 14}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{width}" height="20" rx="3" fill="{colour}"/>',
            f'<text x="{LABELS + width + 8}" y="{y + 14}">{rate:,}</text>',
        ]
    size = f'width="{LABELS + BARS + 70}" height="{(len(rates) + 1) * ROW + 12}"'
    title = f'<text x="{LABELS}" y="20" font-weight="bold">Durable no-op steps a second, fsync on each</text>'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#768390">'
    return "\n".join([opening, title, *rows, "</svg>\n"])
