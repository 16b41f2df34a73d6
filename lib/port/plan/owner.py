"""The owner of an edit: which kind of step wrote it, and for which entry of the config."""

import enum

import attrs


class OwnerKind(enum.Enum):
    """The value is what starts such a purpose in the ledger."""

    MERGE = "merge."
    FIGHTER = "fighters."
    HOST_CODE = "tables.code@"  # the host's readers and tests of an id, rewritten
    TABLE = "tables."
    SHEET = "sheets."
    HOOK = "hooks."
    PATCH = "patches."
    BINARY = "binaries."
    CODE = "code."
    CHECKSUM = "checksum@"
    PORTER = ""  # a Python step of the porter's, whatever it calls its purposes


@attrs.frozen
class Owner:
    kind: OwnerKind
    purpose: str  # as the ledger and the findings spell it

    def __str__(self) -> str:
        return self.purpose

    @property
    def entry(self) -> str:
        """The entry of the config, such as `fighters.vesper`, or the name of a porter's step."""
        return ".".join(self.purpose.split(".")[:2])

    @property
    def name(self) -> str:
        """The purpose without its section."""
        return self.purpose.removeprefix(self.kind.value)

    @property
    def is_stub(self) -> bool:
        """Does it write jumps to instructions that it has displaced?"""
        return self.kind in (OwnerKind.HOOK, OwnerKind.HOST_CODE)

    @property
    def is_unasked(self) -> bool:
        """Does it write because a fighter joins, with no line that asks for those bytes?"""
        return self.kind in (OwnerKind.FIGHTER, OwnerKind.TABLE, OwnerKind.HOST_CODE)

    @property
    def is_generated(self) -> bool:
        """Does the kernel make or copy its bytes? If not, the porter gave them."""
        return self.is_unasked or self.kind in (OwnerKind.MERGE, OwnerKind.SHEET, OwnerKind.HOOK)


def owner_of(purpose: str | Owner) -> Owner:
    """For a purpose that the kernel wrote. Nothing else takes a purpose apart."""
    if isinstance(purpose, Owner):
        return purpose
    return Owner(next(kind for kind in OwnerKind if purpose.startswith(kind.value)), purpose)
