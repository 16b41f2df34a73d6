"""RAM for the variables of new code."""

import attrs
import pytest

from port.core.ranges import Range
from port.workspace.allocations import Claim, Ledger
from port_controls.checks.support.loaded import sample_rom
from port_controls.samples import HOST, truth

pytestmark = pytest.mark.toolchain


def counter(name="a", more="", size=2):
    source = f"addq.w #1,{name}_n; rts; .bss; .globl {name}_n; {name}_n: .space {size}"
    return f'[code.{name}]\nsource = "{source}"\n{more}\n'


@pytest.fixture(scope="module")
def harbor():
    return sample_rom(HOST)


def test_ram_that_the_host_uses_blocks_and_the_offer_builds(plan, harbor):
    known = truth(HOST)
    life = known.globals["player1"] + known.fields["health"]
    last_shot, stack = known.globals["shots"] + 3 * 0xB0 + known.fields["timer"], 0xFF0FC0
    for at in (life, life + 0x400, last_shot, known.globals["sounds"] + 0x1E, stack):
        made = plan(harbor, counter(more=f"ram = {at:#x}"))
        assert (made.codes, made.plan.complete) == (["ram_in_use"], False)
    assert plan(harbor, counter(more=f"ram = {life:#x}"), assemble=False).codes == ["ram_in_use"]
    offer = made.found[0].next.partition("write ")[2].partition(". ")[0]
    assert plan(harbor, counter(more=offer)).plan.complete


def test_variables_with_no_address_get_free_ram_and_keep_it(plan, harbor):
    first = plan(harbor, counter())
    at = first.labels["a_n"]
    assert first.plan.complete
    assert Claim("ram", at, at + 2, "b", "code.a") in first.plan.claims
    again = plan(harbor, counter("z", size=64) + counter(), ledger=Ledger(claims=first.plan.claims))
    assert again.labels["a_n"] == at and not 0 <= at - again.labels["z_n"] < 64

    theirs = Ledger(claims=(Claim("ram", at, at + 2, "other", "a counter"),))
    assert plan(harbor, counter(), ledger=theirs).labels["a_n"] != at
    taken = plan(harbor, counter(more=f"ram = {at:#x}"), ledger=theirs)
    assert taken.codes == ["claimed_by_another"]
    by_number = counter() + f'[code.c]\nsource = "clr.w {at:#x}; rts"'
    assert plan(harbor, by_number).codes == ["ram_overlaps"]


def test_without_known_free_ram_a_hint_gives_some(plan, host):
    assert plan(host("4e75", free=[(0x1800, 0x2000)]), counter()).codes == ["ram_needed"]
    rom = host("4e75", free=[(0x1800, 0x2000)])
    hints = attrs.evolve(rom.hints, free=(*rom.hints.free, Range(0xFF9000, 0xFF9002)))
    made = plan(attrs.evolve(rom, hints=hints), counter())
    assert bytes(made.run(made.labels["a"]).memory[0xFF9000:0xFF9002]) == b"\0\1"
