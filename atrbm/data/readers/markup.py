"""Text that was scraped from web pages."""

import html
import re

# Only HTML's own element names, so that a title such as "<Untitled>" survives. Many scraped
# fragments stop before their closing bracket.
_NAMES = (
    "a|b|big|blockquote|br|center|div|em|font|h[1-6]|hr|i|img|li|ol|p|script|small|span|strong|"
    "style|sub|sup|table|tbody|td|th|tr|u|ul"
)
_ELEMENT = re.compile(rf"</?(?:{_NAMES})(?:\s[^<>]*|/)?(?:>|$)", re.IGNORECASE)


def plain_text(text: str) -> str:
    """Without markup, entities or runs of white space.

    >>> plain_text('Rock &amp; <b>Roll</b> <span class="a-size')
    'Rock & Roll'
    """
    if "<" in text:
        text = _ELEMENT.sub(" ", text)
    if "&" in text:
        text = html.unescape(html.unescape(text) if "&amp;" in text else text)
    if not text.isascii():  # half of a surrogate pair has no UTF-8 form
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())
