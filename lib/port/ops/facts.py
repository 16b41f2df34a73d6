"""The `facts` operation: list the recorded facts, and whether each still holds."""

from typing import TYPE_CHECKING

from port.core.result import Result
from port.ops.support.declare import operation

if TYPE_CHECKING:
    import port.evidence.facts.model
    from port.workspace.port_toml import Workspace


@operation(
    "facts",
    tool="port_facts",
    controls=("facts",),
    examples=("", "host", "--text 'id mask' --history"),
    main_list="facts",
)
def facts(
    workspace: "Workspace",
    rom: str | None = None,
    *,
    game: str | None = None,
    text: str | None = None,
    history: bool = False,
) -> "Result[port.evidence.facts.model.Facts]":
    """List what is already known, with each fact's source and tier.

    Read this before measuring. Rely only on `current` facts; those about another ROM are `stale`.

    Args:
        rom: A set's id: judge its game's facts against it.
        game: Only this game's.
        text: Only those with all these words.
        history: Superseded ones too.
    """
    from port.evidence.facts.query import list_facts

    return list_facts(workspace, rom=rom, game=game, text=text, history=history)
