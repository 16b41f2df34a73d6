"""Two small sibling games from one source, a port between them, and a 68000 to judge it.

What a build must do is what the untouched games do: the host for its cast, the donor for the
newcomer. Fighter 2's bytes lie from `own` to `own_end`, and run at any address.
"""

import functools
import re
import tomllib
from types import SimpleNamespace

import attrs
import pytest
from m68000_python import M68000CPU

from port.analysis.rom import Rom
from port.core.codec import structure
from port.core.ranges import Range
from port.games.records import Game
from port.plan.config.build import BuildConfig
from port.plan.config.fighter import FighterEntry
from port.plan.draft import Draft
from port.plan.finish.whole import check_last
from port.plan.inputs import Inputs
from port.plan.newcomer import Newcomer
from port.plan.tables.run import plan_tables
from port.relocate.rebase.model import Move
from port.rom.image import Image, Program
from port_controls.inputs.snippets import link_snippet

FAR, MOVED, SIZE = Range(0x14000, 0x15000), 0x20000, 0x22000
PLAYER, STACK, EXIT = 0xFF8000, 0xFFF000, 0x100
CASTS = {"host": ("Ada", "Bo", "Cy", "Di"), "donor": ("Wu", "Xan", "Yo", "Zed")}


def assemble(source, side):
    routines = re.findall(r"\b(r_\w+):", source)
    calls = "".join(f"lea {PLAYER:#x},a6; jsr {name}\n" for name in routines)
    head = f"HOST = {int(side == 'host')}\nID = 0x52\n.long 0xff0000, main\n.fill 0x8ff8, 1, 0xff\n"
    data, at = link_snippet(f"{head}main: {calls}bra main\n{source}\n.org {SIZE}, 0xff")
    program = Program.plain(data, has_vectors=True)
    fighters = {2 * n: name for n, name in enumerate(CASTS[side])}
    game = Game(side, side, fighters=fighters, id_step=2, id_offset=0x52)
    game = attrs.evolve(game, labels={"roster": at["roster"]} if "roster" in at else {})
    return Rom(Image(side, "raw", program, side), game), at


def run(views, entry, id, opponent=0):
    """Every register and the flags, after a call that starts with all of them set."""
    ram = {PLAYER + 0x53: id, PLAYER + 0x453: opponent, STACK + 2: EXIT >> 8}

    def read_byte(at, fc=0):  # function codes 2 and 6 are fetches and pc-relative reads
        return views["opcode" if fc in (2, 6) else "data"][at] if at < SIZE else ram.get(at, 0)

    def read_word(at, fc=0):
        return read_byte(at, fc) << 8 | read_byte(at + 1, fc)

    def write_byte(at, value, fc=0):
        ram[at] = value

    def write_word(at, value, fc=0):
        ram[at], ram[at + 1] = divmod(value, 0x100)

    cpu = M68000CPU(read_byte, read_word, write_byte, write_word, function_codes=True)
    cpu.set_sr(0x2715)
    cpu.R[:] = [*(0x1111 * n for n in range(1, 13)), PLAYER + 0x400, 0x5555, PLAYER, STACK]
    cpu.set_pc(entry)
    for _ in range(400):
        cpu.step()
        if cpu.PC == EXIT:
            return (*cpu.R, cpu.SR)
    raise AssertionError(f"{entry:#x} did not return")


@attrs.frozen
class Siblings:
    host: Rom
    donor: Rom
    at: dict
    donor_at: dict

    def original(self, side, routine, id, opponent=0):
        data = getattr(self, side).program.data
        at = self.at if side == "host" else self.donor_at
        return run({"data": data, "opcode": data}, at[routine], id, opponent)

    def with_host(self, **changes):
        game = attrs.evolve(self.host.game, **changes)
        return attrs.evolve(self, host=Rom(self.host.image, game))

    def port(self, *configs, free=(), earlier=None, later=None):
        """Each config ports fighter 2 once. In it, <label> is that label's address in the host."""
        roms = {"host": self.host, "donor": self.donor}
        draft = Draft(Inputs("test", BuildConfig(1, "host"), roms.__getitem__, None))
        draft.seatable = (*free, FAR, Range(MOVED, SIZE))
        newcomers = [self._newcomer(draft, n, text) for n, text in enumerate(configs)]
        draft.seatable = (*free, FAR)
        if earlier:
            earlier(draft)
        if tables := plan_tables(draft, newcomers):
            check_last(draft, tables)
        for step in (*filter(None, [later]), *draft.last_steps):
            step(draft)
        views = {view: bytearray(self.host.program.data) for view in ("data", "opcode")}
        for edit in draft.edits:  # as under encryption, the other view sees noise
            for view, memory in views.items():
                seen = edit.data if view == edit.view else bytes(b ^ 0xA5 for b in edit.data)
                memory[edit.address : edit.range.end] = seen
        return SimpleNamespace(
            draft=draft,
            blockers=[f for f in draft.findings if f.severity == "blocker"],
            run=lambda routine, *ids: run(views, self.at[routine], *ids),
        )

    def _newcomer(self, draft, number, text):
        text = re.sub(r"<(\w+)>", lambda m: f"{self.at[m[1]]:06x}", text)
        entry = structure({"donor": "donor", **tomllib.loads(text)}, FighterEntry, "test")
        id = entry.id if entry.replace is None else entry.replace
        newcomer = Newcomer(f"n{number}", entry, self.donor, 2, id)
        if "own" not in self.donor_at:
            return newcomer
        own = Range(self.donor_at["own"], self.donor_at["own_end"])
        earlier = len(self.host.game.newcomers)
        to = draft.allocate(newcomer.key, own.size, at=MOVED + 0x400 * (earlier + number))
        split = self.donor_at.get("own_data", own.end)
        for start, end, view in ((own.start, split, "opcode"), (split, own.end, "data")):
            data, source = self.donor.program.data[start:end], newcomer.source(start, view)
            draft.write(newcomer.key, to + start - own.start, data, view, source=source)
        twins = {self.donor_at[old]: self.at[new] for old, new in entry.map.items()}
        return attrs.evolve(newcomer, moves=(Move(own, to),), twins=twins)


@pytest.fixture(scope="session")
def siblings():
    @functools.cache
    def made(source):
        (host, at), (donor, donor_at) = (assemble(source, side) for side in CASTS)
        return Siblings(host, donor, at, donor_at)

    return made
