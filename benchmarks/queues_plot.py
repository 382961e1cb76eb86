"""The queue benchmark's two measures as bars, legible on a light or a dark page."""

PANEL, NAMES, LONGEST_BAR, ROW, TOP = 400, 112, 200, 28, 58

STYLE = """
  text { font: 13px system-ui, sans-serif; fill: #1f2328 }
  .title, text.ours { font-weight: 600 }
  .note { font-size: 12px; fill: #656d76 }
  rect { fill: #9aa4af } rect.ours { fill: #1a7f5a } rect.page { fill: #fff }
  rect.floor { fill: none; stroke: #9aa4af; stroke-dasharray: 3 2 }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 } .note { fill: #9198a1 }
    rect { fill: #59636e } rect.ours { fill: #3fb984 } rect.page { fill: #0d1117 }
  }
"""


def _panel(left, title, note, figures, spelling, floor):
    yield f'<text class="title" x="{left + 16}" y="26">{title}</text>'
    yield f'<text class="note" x="{left + 16}" y="43">{note}</text>'
    for row, (name, figure) in enumerate(figures.items()):
        kind = {"wakebus": "ours", floor: "floor"}.get(name, "peer")
        x, y = left + NAMES + 12, TOP + row * ROW
        width = max(LONGEST_BAR * figure / max(figures.values()), 1)
        text = f'<text class="{kind}" y="{y + 14}"'
        yield f'{text} x="{x - 8}" text-anchor="end">{name}</text>'
        yield f'<rect class="{kind}" x="{x}" y="{y}" width="{width:.1f}" height="19" rx="3"/>'
        yield f'{text} x="{x + width + 6:.1f}">{spelling.format(figure)}</text>'


def plot(medians, rates, backlog, floor):
    width, height = 2 * PANEL, TOP + len(medians) * ROW + 28
    drain = (f"Draining {backlog:,} jobs", "jobs a second; longer is better")
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}">',
        "<title>The latency and throughput of Postgres job queues</title>",
        f"<style>{STYLE}</style>",
        f'<rect class="page" width="{width}" height="{height}" rx="8"/>',
        *_panel(0, "Enqueue to handler", "median; shorter is better", medians, "{:.2f} ms", floor),
        *_panel(PANEL, *drain, rates, "{:,.0f}", floor),
        f'<text class="note" x="16" y="{height - 12}">Dashed: plain SQL, with no leases, retries'
        " or access rules.</text>",
        "</svg>\n",
    ]
    return "\n".join(parts)
