"""How a result shows itself in a notebook."""

import base64
import html
from typing import Any

_ROWS = 10


def png(plotter: str, result: Any) -> bytes:
    """The picture that the function of that name in `plot` draws of the result."""
    from boundarylens import plot  # matplotlib is slow to import, and only this needs it

    return plot.saving.as_png(lambda: getattr(plot, plotter)(result))


class Displayed:
    """Shows what `print` gives, and then the result's figure or else the top of its table."""

    @property
    def _plotter(self) -> str | None:
        """The name of the function in `plot` that draws the result."""
        return None

    def _caption(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        lines = html.escape(self._caption()).splitlines()
        parts = [f"<p>{'<br>'.join(lines)}</p>"]
        if self._plotter:
            picture = base64.b64encode(png(self._plotter, self)).decode()
            parts.append(f'<img alt="{lines[0]}" src="data:image/png;base64,{picture}">')
        elif hasattr(self, "to_frame") and len(table := self.to_frame()):
            top = table.head(_ROWS).dropna(axis="columns", how="all")
            parts.append(top.to_html(index=False, border=0, na_rep=""))
            if len(table) > _ROWS:
                parts.append(f"<p>to_frame() has all {len(table):,} rows.</p>")
        return "".join(parts)
