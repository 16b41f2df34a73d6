"""`[sheets.NAME]` of a build config."""

import attrs


@attrs.frozen
class SheetEntry:
    file: str
