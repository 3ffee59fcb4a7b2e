"""Draws the headline rows as an SVG with no background, in colours that suit light and dark."""

from collections.abc import Iterator
from html import escape

from bench.rows import ROW
from bench.table import Results, format_figure, judge

_HEADLINES = {
    "send-1k": ("RocketMQ sends", "pipelined"),
    "backlog": ("RocketMQ reads", "of a 1 GB backlog"),
    "replicated": ("Replicated sends", "3 copies against 2"),
    "kafka-16k": ("Kafka produces", "in batches of 16"),
    "kafka-fetch": ("Kafka fetches", "of recent records"),
    "stomp-1k": ("STOMP sends", "with receipts"),
    "nats-1k": ("Against JetStream", "one message a request"),
}
_CAPTION = (
    "Messages of 1 KiB a second on one core. Ramjet syncs before it answers; the peers do not."
)
_OURS, _THEIRS, _TEXT = "#e8590c", "#8b949e", "#737b85"
_WIDTH, _TOP, _ROW_HEIGHT = 720, 34, 46
_BARS_AT, _LONGEST_BAR, _BAR_HEIGHT = 170, 340, 14


def _text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(content)}</text>'


def _bar(y: int, share: float, colour: str, label: str) -> Iterator[str]:
    width = max(share * _LONGEST_BAR, 2)
    size = f'width="{width:.0f}" height="{_BAR_HEIGHT}"'
    yield f'<rect x="{_BARS_AT}" y="{y}" {size} rx="2" fill="{colour}"/>'
    yield _text(_BARS_AT + width + 6, y + 11, label)


def draw(results: Results) -> str:
    """Each pair of bars has its own scale. A row that lacks a side is left out."""
    shapes, y = [_text(0, 14, _CAPTION, 'font-size="13"')], _TOP
    for name, (title, detail) in _HEADLINES.items():
        row = ROW[name]
        line = judge(row, results)
        if not (line.ramjet and line.rival and line.ratio and row.rival):
            continue
        most = max(line.ramjet, line.rival)
        shapes.append(_text(0, y + 12, title, 'font-size="14" font-weight="600"'))
        shapes.append(_text(0, y + 28, detail))
        for top, value, colour, who in (
            (y, line.ramjet, _OURS, "Ramjet"),
            (y + _BAR_HEIGHT + 3, line.rival, _THEIRS, row.rival.peer.title),
        ):
            label = f"{who} · {format_figure('rate', value).removesuffix('/s')}"
            shapes += _bar(top, value / most, colour, label)
        ratio = f"{line.ratio:.0f}×" if line.ratio >= 10 else f"{line.ratio:.1f}×"
        colour = _OURS if line.ratio >= 1 else _TEXT
        style = f'font-size="18" font-weight="700" text-anchor="end" fill="{colour}"'
        shapes.append(_text(_WIDTH - 2, y + 22, ratio, style))
        y += _ROW_HEIGHT
    fonts = "-apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y}" role="img" '
        f'viewBox="0 0 {_WIDTH} {y}" font-family="{fonts}" font-size="12" fill="{_TEXT}">'
    )
    return "\n".join([opening, "<title>Ramjet against its peers</title>", *shapes, "</svg>\n"])
