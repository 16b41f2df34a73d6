"""Two programs from a few routines each, and the linker's word on where their labels are."""

import random
from types import SimpleNamespace

import pytest

from port.analysis.match.run import match_engines
from port.analysis.rom import Rom
from port.games.hints import Hints
from port.rom.image import Image, Program
from port_controls.inputs.snippets import link_snippet


def filler(name):
    """A dozen instructions that only routines of this name have."""
    choose = random.Random(name).choice
    operations = ("add.w", "sub.l", "and.w", "or.b", "move.l", "eor.w")
    return ";".join(
        f"{choose(operations)} d{choose(range(8))},d{choose(range(8))}" for _ in range(12)
    )


@pytest.fixture
def siblings():
    def program(routines, base):
        source = "\n".join(
            f"{name}: {body.replace('...', filler(name))}" for name, body in routines.items()
        )
        data, at = link_snippet(source, base)
        image = Image("a.bin", "raw", Program.plain(data, base), "")
        # Whatever ends in a return is code, even if nothing calls it.
        entries = tuple(at[name] for name, body in routines.items() if body.endswith("rts"))
        return Rom(image, hints=Hints(entries=entries)), at

    def matched(donor, host):
        """Each is a dict of sources by name, in which `...` stands for `filler`."""
        (ours, old), (theirs, new) = program(donor, 0x21000), program(host, 0x34000)
        match, names = match_engines(ours, theirs), {at: name for name, at in new.items()}

        def answer(name):
            twin = match.twin(old[name])
            return names.get(twin.host), twin.confidence

        return SimpleNamespace(match=match, old=old, new=new, answer=answer)

    return matched
