"""The words in the window, as small pictures: this Open3D window cannot draw text."""

from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from textwrap import wrap
from typing import NamedTuple

import numpy as np
from matplotlib import get_data_path
from matplotlib.colors import to_hex
from PIL import Image, ImageDraw, ImageFont

from . import paint
from .state import State

LINE = 20  # pixels, as are all sizes here
PADDING = 8
SWATCH = 22
KEY_COLUMN = 100
INK, PAPER, WARNING = "#1c2430", "#f1f3f5", "#b3261e"
GREY = "#808080"
LONGEST_LINE = 70  # characters
MOST_NAMES = 16


class Row(NamedTuple):
    text: str
    swatch: str = ""  # a colour to show before the text
    key: str = ""  # or a key's name
    bold: bool = False
    ink: str = INK


class Label(NamedTuple):
    image: Image.Image
    left: int
    top: int


def labels(state: State) -> Iterator[Label]:
    width, height = state.camera.size
    if state.picking:
        for layer, name, point in state.named_picks():
            x, y, _ = state.camera.project(state.place(layer, point)).round().astype(int).tolist()
            yield from (Label(_dot(), x - 4, y - 4), Label(_tag(name), x + 4, y - 4 - LINE))
    yield Label(_panel(tuple(_status(state))), PADDING, PADDING)
    if state.with_help:
        keys = [Row(text, key=names) for names, text, _ in state.controls()]
        mouse = [Row("turn", key="Drag"), Row("pan", key="Right drag"), Row("zoom", key="Wheel")]
        panel = _panel((*keys, *mouse))
        yield Label(panel, width - panel.width - PADDING, PADDING)
    metres_a_pixel = state.camera.pixel * state.scene.unit
    metres = paint.round_up(80 * metres_a_pixel)
    bar = _scale_bar(f"{metres:g} m", round(metres / metres_a_pixel))
    yield Label(bar, PADDING, height - bar.height - PADDING)


def _status(state: State) -> Iterator[Row]:
    scene, shown = state.scene, state.shown
    yield Row(shown.caption, bold=True)
    if state.by_distance:
        shares = np.linspace(1, 0, 6)
        for share, colour in zip(shares, paint.by_distance(shares), strict=True):
            yield Row(f"{state.scale_mm * share:g} mm{' or more' * int(share)}", to_hex(colour))
        yield Row("not measured", paint.UNMEASURED)
    elif state.change:
        yield from _change_key(state.scale_mm, state.undetected)
    else:
        for layer, colour in list(zip(scene.layers, shown.colours, strict=True))[:MOST_NAMES]:
            grey = state.by_intensity and layer.intensity is not None
            yield Row(
                layer.name[-LONGEST_LINE:] + ", by intensity" * grey, GREY if grey else colour
            )
        if len(scene.layers) > MOST_NAMES:
            yield Row(f"and {len(scene.layers) - MOST_NAMES} more")
    if state.section is not None:
        along, thickness = scene.unit * state.section, scene.unit * scene.route.section
        yield Row(f"Cross-section at {along:+.1f} m, {thickness:.2g} m thick")
    if state.picking and scene.before:
        yield Row("Click the same places in both scans, in the same order")
        yield Row("Marks: {} in the target, {} in the source".format(*map(len, state.picks)))
    elif state.picking:
        yield Row(f"Click point {scene.mark_name(sum(map(len, state.picks)))}"[:LONGEST_LINE])
    if state.picking:
        yield from (Row(line, ink=WARNING) for line in wrap(state.complaint, LONGEST_LINE))


def _change_key(scale: float, undetected: bool) -> Iterator[Row]:
    steps = np.linspace(scale, -scale, 9)
    words = {0: " or more, into the open space", 8: " or more, away from it"}
    words[4] = "" if undetected else ", or below the level of detection"
    for row, (step, colour) in enumerate(zip(steps, paint.by_change(steps, scale), strict=True)):
        yield Row((f"{step:+g}" if row != 4 else "0") + f" mm{words.get(row, '')}", to_hex(colour))
    yield from map(Row, ("in the earlier visit only", "in the later visit only"), paint.ONLY)


@cache
def _font(bold: bool) -> ImageFont.FreeTypeFont:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return ImageFont.truetype(str(Path(get_data_path(), "fonts", "ttf", name)), 14)


@lru_cache(maxsize=8)
def _panel(rows: tuple[Row, ...]) -> Image.Image:
    indents = [PADDING + (KEY_COLUMN if row.key else SWATCH if row.swatch else 0) for row in rows]
    ends = np.add(indents, [_font(row.bold).getlength(row.text) for row in rows])
    image = Image.new("RGB", (int(ends.max()) + PADDING, LINE * len(rows) + 2 * PADDING), PAPER)
    draw = ImageDraw.Draw(image)
    for line, (row, indent) in enumerate(zip(rows, indents, strict=True)):
        top = PADDING + LINE * line + 1
        draw.text((indent, top), row.text, row.ink, _font(row.bold))
        draw.text((PADDING, top), row.key, INK, _font(True))
        if row.swatch:
            draw.rectangle((PADDING, top + 1, PADDING + 13, top + 14), row.swatch)
    return image


@lru_cache(maxsize=1)
def _scale_bar(text: str, length: int) -> Image.Image:
    image = Image.new("RGB", (length, LINE + 4), "white")
    draw = ImageDraw.Draw(image)
    draw.text((length / 2, LINE / 2), text, INK, _font(False), anchor="mm")
    draw.rectangle((0, LINE + 1, length, LINE + 4), INK)
    return image


@cache
def _tag(name: str) -> Image.Image:
    image = Image.new("RGB", (int(_font(True).getlength(name)) + 12, LINE), INK)
    ImageDraw.Draw(image).text((image.width / 2, LINE / 2), name, "white", _font(True), "mm")
    return image


@cache
def _dot() -> Image.Image:
    image = Image.new("RGB", (9, 9), INK)
    image.paste("white", (2, 2, 7, 7))
    return image
