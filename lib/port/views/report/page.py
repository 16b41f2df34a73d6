"""Render a report as one self-contained HTML file."""

import base64
import functools
import hashlib
import json
import os
import re
from collections.abc import Mapping
from importlib import resources
from typing import TYPE_CHECKING, Any

from port.boards.cps2.sprites import BANK_TILES, STOCK_TILES
from port.core.address import hex_address
from port.core.version import VERSION
from port.core.words import counted
from port.graphics.demand import spell
from port.views.report.gather import Report
from port.views.report.missing import Missing
from port.views.report.space import CLASSES
from port.views.words import label, printable, sentence

if TYPE_CHECKING:
    import jinja2

_PACKAGE = "port.views.report"
_STYLES = ("page.css", "figures.css")
_SCRIPTS = ("space.js", "paint.js", "map.js", "page.js")


def render(report: Report) -> bytes:
    from markupsafe import Markup

    style, script = _joined(_STYLES), f'"use strict";\n{_joined(_SCRIPTS)}'
    # Should any text ever get through as markup, the browser still runs and fetches nothing.
    policy = (
        f"default-src 'none'; img-src data:; style-src {_source(style)}; "
        f"script-src {_source(script)}; base-uri 'none'; form-action 'none'"
    )
    page = _template().render(
        report=report, policy=policy, style=Markup(style), script=Markup(script), version=VERSION
    )
    return page.encode()


@functools.cache
def _template() -> "jinja2.Template":
    import jinja2
    from markupsafe import Markup

    @jinja2.pass_context
    def shown(context: Mapping[str, Any], value: object) -> object:
        """Before escaping: no control characters, and no folder of the author's machine."""
        if not isinstance(value, str) or isinstance(value, Markup):
            return value
        inside = value.replace(f"{context['report'].root}{os.sep}", "")
        return printable(re.sub(r"[\t\r\n]+", " ", inside))

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(_PACKAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["missing"] = lambda value: isinstance(value, Missing)
    templates.filters.update(
        address=hex_address,
        counted=counted,
        json=lambda value: json.dumps(value, separators=(",", ":")),
        label=label,
        number="{:,}".format,
        sentence=sentence,
        tile=spell,
    )
    templates.globals.update(CLASSES=CLASSES, BANK_TILES=BANK_TILES, STOCK_TILES=STOCK_TILES)
    return templates.get_template("page.html")


def _joined(names: tuple[str, ...]) -> str:
    folder = resources.files(_PACKAGE) / "static"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
