"""Small ports between two raw games that are assembled from one source.

    games = pair("START; CODE; bra.s start; OWN")
    port = games.port('rows.table_%(code)06x = { like = "A" }')

Both games have fighters A and B. The donor also has C, with id 2, who is ported to id 3. The id
is the byte at +0x382 of a player's struct. In a source, `;` ends a line, `DONOR` is 1 in the
donor, and the macros of `PRELUDE` are defined.
"""

import hashlib
import re

import attrs
import pytest
from m68000_python import M68000CPU

from port.plan.apply import stored_program
from port.plan.load import load_inputs
from port.plan.run import make_plan
from port.workspace.port_toml import open_workspace
from port_controls.inputs.snippets import link_snippet

SIZE, ID, GLOBALS, PLAYER, OPPONENT = 0x40000, 0x382, 0xFF8000, 0xFF8400, 0xFF8800
STACK, HALT = 0xFF1000, 0x100
STACKED = range(0xFF0000, STACK + 4)
PRELUDE = r"""
.macro BARE; .org 0x400,0xff; start: lea 0xff8000,a5; lea 0x400(a5),a6; .endm
.macro START; BARE; jsr animate:l; .endm
.macro ROW table
  moveq #0,d0; move.b 0x382(a6),d0; lsl.w #2,d0; movea.l #\table,a0; movea.l (a0,d0.w),a0
.endm
.macro ROWS name
  \name: .long A_\name,B_\name; .if DONOR; .long C_\name; .else; .long A_\name; .endif
  .long B_\name
.endm
.macro CODE; ROW code; jsr (a0); .endm
.macro PLAIN; A_code: addq.w #1,0x50(a6); rts; B_code: subq.w #2,0x52(a6); rts; .endm
.macro OWN; ROWS code; PLAIN; .if DONOR; C_code: not.w 0x50(a6); rts; .endif; .endm
.long 0xff1000,start; .rept 62; .long halt; .endr; halt: bra.s halt
"""
ANIMATIONS = """
.org 0x30000,0xff; animate: ROW anim; move.w (a0),0x20(a6); rts
ROWS anim; A_anim: .word 1; B_anim: .word 2; C_anim: .word 3
"""
ANIM_TABLE = (
    '{ name = "anim", address = %(anim)d, stride = 4, kind = "data_pointer", view = "data", '
    'count = 4, record = "frame" }'
)
CONFIG = """format = 1
host = "host"
[fighters.c]
donor = "donor"
fighter = "C"
tiles = []
without = ["sound", "portraits", "cpu_opponents"]
"""


@attrs.frozen
class Game:
    """A program, and the linker's address for each label."""

    data: bytes = attrs.field(repr=False)
    at: dict = attrs.field(repr=False)

    def read(self, address, size):
        return self.data[address : address + size]

    def word(self, address):
        return int.from_bytes(self.read(address, 2), "big")

    def long(self, address):
        return int.from_bytes(self.read(address, 4), "big")

    def run(self, label, id, opponent=0, ram=None):
        """Run from `label` on an independent 68000, until it returns or comes back to `label`.

        A5 is the globals, A6 the player, and the player's word at +0x32 points to the opponent.
        Returns the bytes that were written, apart from the stack, by address.
        """
        given = {PLAYER + ID: id, OPPONENT + ID: opponent, PLAYER + 0x32: OPPONENT >> 8 & 0xFF}
        given |= {STACK + 2: HALT >> 8, **(ram or {})}
        written = {}

        def read_byte(at):
            return self.data[at] if at < SIZE else written.get(at, given.get(at, 0))

        def write_word(at, value):
            written[at], written[at + 1] = divmod(value, 0x100)

        cpu = M68000CPU(
            read_byte,
            lambda at: read_byte(at) << 8 | read_byte(at + 1),
            written.__setitem__,
            write_word,
        )
        cpu.set_sr(0x2700)
        cpu.R[13:] = [GLOBALS, PLAYER, STACK]
        cpu.set_pc(self.at[label])
        for _ in range(5000):
            cpu.step()
            if cpu.PC in (HALT, self.at[label]):
                assert cpu.R[15] >= STACK, f"{label} crashed"
                return {at: byte for at, byte in written.items() if at not in STACKED}
        raise AssertionError(f"{label} did not return")


@attrs.frozen
class Port:
    """`built` is the new program, with the host's labels, or None if anything is left open."""

    result: object = attrs.field(repr=False)
    lines: str
    open: list  # blockers and reviews
    built: Game | None

    @property
    def codes(self):
        return sorted({finding.code for finding in self.open})


@attrs.frozen
class Pair:
    root: object
    donor: Game
    host: Game

    def plan(self, lines="", place="id = 3", *, roster=False):
        """Plan exactly this config. `%(label)06x` in `lines` is an address in the host."""
        lines, listed = lines % self.host.at, "" if roster else "roster = false\n"
        (self.root / "builds/c.toml").write_text(f"{CONFIG}{place}\n{listed}{lines}\n")
        result = make_plan(load_inputs(open_workspace(self.root), "c"))
        plan = result.result
        left = [f for f in result.findings if f.severity in ("blocker", "review")]
        whole = plan.complete and not left
        built = Game(stored_program(plan.host.image, plan.edits), self.host.at) if whole else None
        return Port(result, lines, left, built)

    def port(self, lines="", place="id = 3", *, roster=False):
        """As `plan`, after confirming that both games have the same struct and tables."""
        first = self.plan(lines, place, roster=roster)
        answers = dict.fromkeys(filter(None, map(_confirmation, first.open)))
        lines = "\n".join([*answers, first.lines])
        return self.plan(lines, place, roster=roster) if answers else first


def _confirmation(finding):
    if finding.code == "field_unsure":
        key = re.search(r'fields\."([^"@]+)[^"]*"', finding.next)
        return f'{key[0]} = "{key[1]}"'
    if finding.code == "table_length_unknown" and "table_" in finding.place:
        return re.search(r"`(rows.*?)`", finding.next)[1]
    return None


def assemble(source, donor):
    text = f"DONOR = {int(donor)}\n{PRELUDE}\n{source}\n{ANIMATIONS}\n.org {SIZE},0xff"
    return Game(*link_snippet(text.replace(";", "\n")))


@pytest.fixture
def pair(tmp_path_factory):
    """`tables` are declared beside `anim`, and `declared` is more TOML for each game.

    In both, `%(label)d` is an address in that game.
    """

    def made(source, tables=(), declared="records.frame = { size = 2, fields = [] }"):
        root = tmp_path_factory.mktemp("pair")
        (root / "builds").mkdir()
        games = {side: assemble(source, side == "donor") for side in ("donor", "host")}
        text = "format = 1\n"
        for side, game in games.items():
            (root / f"{side}.bin").write_bytes(game.data)
            third = ', "0x02" = "C"' if side == "donor" else ""
            facts = f"tables = [{', '.join((ANIM_TABLE, *tables))}]\n{declared}" % game.at
            text += (
                f'[sets.{side}]\npath = "{side}.bin"\nboard = "raw"\nbase_address = 0\n'
                f'sha256 = "{hashlib.sha256(game.data).hexdigest()}"\n'
                f"[sets.{side}.game]\nid_offset = {ID}\n"
                f'fighters = {{ "0x00" = "A", "0x01" = "B"{third} }}\n{facts}\n'
            )
        (root / "port.toml").write_text(text)
        return Pair(root, games["donor"], games["host"])

    return made
