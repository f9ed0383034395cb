"""The base class of results and values, whose attributes are write-once."""

from collections.abc import Callable
from typing import Any

from symrec.core.registry import Registry
from symrec.core.threads import lazy

DISPLAY_RENDERERS = Registry[Callable[[Any], str | None]]({"html": "symrec.report.notebook:render_notebook_html"})
"""The functions that render an object for a notebook, by format. None selects the object's ``repr``."""


class Immutable:
    """An object whose attributes are write-once, and whose ``lazy`` attributes are excluded from pickles."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            raise AttributeError(f"A {type(self).__name__} cannot be changed; build another.")
        self.__dict__[name] = value

    def _repr_html_(self) -> str | None:
        return DISPLAY_RENDERERS["html"](self)

    def __getstate__(self) -> dict[str, Any]:
        lazy_names = {name for name in self.__dict__ if isinstance(getattr(type(self), name, None), lazy)}
        return {name: value for name, value in self.__dict__.items() if name not in lazy_names}
