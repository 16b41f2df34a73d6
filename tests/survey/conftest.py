"""Assembles a few lines, and keeps the assembler's word on where each instruction and label is."""

import re
from types import SimpleNamespace

import attrs
import pytest

from port.analysis.rom import Rom
from port.boards.cps2.cipher import decrypt, store
from port.boards.cps2.key import encode_key
from port.core.ranges import Range
from port.games.hints import Hints
from port.rom.image import Image, Program
from port_controls.inputs.snippets import link_snippet
from port_controls.samples import HOST


@pytest.fixture
def build():
    def assembled(source, base=0x21000, hints=None, entry="start", vectors=False):
        lines = []
        for number, line in enumerate(re.split(r"[\n;]", source)):
            label, statement = re.fullmatch(r"\s*(\w+:)?\s*(.*)", line).groups("")
            mark = f"I_{number}:" if statement[:1].isalpha() else ""
            lines.append(f"{label} {mark} {statement}")
        data, at = link_snippet("\n".join(lines), base)
        given = {"entries": (at[entry],) if entry else (), **(hints(at) if hints else {})}
        program = Program.plain(data, base, has_vectors=vectors)
        rom = Rom(Image("a.bin", "raw", program, ""), hints=Hints(**given))
        starts = sorted(address for name, address in at.items() if name.startswith("I_"))
        return SimpleNamespace(rom=rom, at=at, starts=starts, data=data)

    return assembled


@pytest.fixture
def encrypted():
    def stored(made, plain_from):
        """What `build` made, encrypted up to the label `plain_from`, or to its end."""
        whole, key = made.rom.program.range, HOST.key
        code = Range(whole.start, made.at[plain_from] if plain_from else whole.end)
        data = store(made.data, key, [code], whole.start)
        program = Program(data, decrypt(data, key, whole.start), whole.start, key.limit)
        image = attrs.evolve(made.rom.image, program=program, key=encode_key(key))
        return SimpleNamespace(rom=Rom(image, hints=made.rom.hints), at=made.at)

    return stored
