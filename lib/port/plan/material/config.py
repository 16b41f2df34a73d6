"""The sections of a build config that bring new material."""

import attrs


@attrs.frozen
class BinaryEntry:
    file: str


@attrs.frozen
class CodeEntry:
    file: str


@attrs.frozen
class HookEntry:
    at: int | str


@attrs.frozen
class PatchEntry:
    at: int | str
