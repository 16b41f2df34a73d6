"""Every error the kernel raises on purpose."""

from typing import ClassVar


class PortError(Exception):
    """Bad input: what is wrong, and what to do about it."""

    code: ClassVar[str] = "error"

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause.rstrip('.')}. {self.remedy}" if self.remedy else self.cause


class ArgumentError(PortError):
    """An argument makes no sense, alone or for this ROM."""

    code = "bad_argument"


class FileError(PortError):
    """A file cannot be read or written."""

    code = "bad_file"


class FormatError(PortError):
    """A workspace, game description or receipt does not follow its format."""

    code = "bad_format"


class LaterFormatError(FormatError):
    """A file is sound, for all we know, but a later version wrote it."""


class SourceError(FormatError):
    """Assembly source has faults. Each has a line of the message."""

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}"


class RomError(PortError):
    """A ROM set is incomplete, damaged or unknown."""

    code = "bad_rom"


class PinError(RomError):
    """A set is not the one that the workspace pins."""

    name = found = pinned = ""  # the set's id, and the two hashes


class PatchError(PortError):
    """A patch is damaged, or is not for this ROM."""

    code = "bad_patch"


def wrong_type(name: str, wanted: str, value: object, remedy: str) -> ArgumentError:
    return ArgumentError(f"`{name}` takes {wanted}, and was given a {type(value).__name__}", remedy)
