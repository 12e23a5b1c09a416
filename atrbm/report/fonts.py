"""Text in any script in a figure: drawn in an installed font that has it, and never as boxes."""

from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

USUAL = "DejaVu Sans"  # it comes with Matplotlib


def make_legible(figure: Figure) -> None:
    """Give each text the fonts that it needs. A letter that no font has is spelt as its code."""
    for ax in figure.axes:
        for axis in (ax.xaxis, ax.yaxis):
            labels = [label.get_text() for label in axis.get_ticklabels()]
            if labels != list(map(_spelt, labels)):  # an axis writes its labels anew when drawn
                axis.set_ticks(axis.get_ticklocs(), list(map(_spelt, labels)))
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            families = sorted(filter(None, set(map(_family, text.get_text()))))
            text.set_fontfamily([*text.get_fontfamily(), *families])
            text.set_text(_spelt(text.get_text()))


def _spelt(text: str) -> str:
    return "".join(letter if _family(letter) else f"\\u{ord(letter):04x}" for letter in text)


@cache
def _family(letter: str) -> str | None:
    """The name of a font that has the letter."""
    if letter.isascii():
        return USUAL
    installed = {font.name for font in font_manager.fontManager.ttflist if font.weight == 400}
    for family in [USUAL, *sorted(installed)]:
        is_placeholder = "lastresort" in family.lower().replace(" ", "")  # a box for every letter
        if not is_placeholder and _has(family, letter):
            return family
    return None


def _has(family: str, letter: str) -> bool:
    try:
        path = font_manager.findfont(font_manager.FontProperties(family=[family]))
        font = font_manager.get_font(path)
    except OSError, RuntimeError:  # removed since Matplotlib listed it, or not one it can draw
        return False
    return font.scalable and font.get_char_index(ord(letter)) > 0
