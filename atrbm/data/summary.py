"""Labelled lines of text."""

from typing import Any

import pandas as pd


class Summary(pd.Series):
    """A Series of text that prints in full: pandas would cut each note at 50 characters."""

    def to_string(self, *args: Any, **options: Any) -> str:
        if args or options:
            return super().to_string(*args, **options)
        width = min(max(map(len, self.index), default=0), 32)
        return "\n".join(f"{label:{width}}  {text}" for label, text in self.items())

    def __repr__(self) -> str:
        return self.to_string()
