import pytest

from port.rig import mame, probes
from port.rig.programs import MissingProgram, ProgramFailed, find_program
from port.rig.toolchain import assemble
from port_controls.inputs import plays
from port_controls.inputs.cache import FOLDER_VARIABLE
from port_controls.samples import HOST, truth

# A Mega Drive program: the backdrop turns red and the pad is copied to RAM for ever.
CARTRIDGE = bytes.fromhex(
    "00ff8000 00000200".ljust(0x401, "0")
    + "33fc 8144 00c00004"  # 200  move.w #$8144,$c00004      display on
    + "23fc c0000000 00c00004"  # 208  move.l #$c0000000,$c00004  colour 0 is...
    + "33fa 00ec 00c00000"  # 212  move.w $300(pc),$c00000    ...the word at 300
    + "1038 0303"  # 21a  move.b $303.w,d0
    + "13f9 00a10003 00ff0000"  # 21e  move.b $a10003,$ff0000
    + "60f4"  # 228  bra.s $21e
).ljust(0x300, b"\0") + bytes.fromhex("000e").ljust(0x3D00, b"\0")


def test_a_missing_program_carries_its_install_line(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(MissingProgram, match="apt-get install binutils-m68k-linux-gnu"):
        find_program("m68k-linux-gnu-as")


@pytest.mark.toolchain
def test_assembling_at_an_address():
    assert assemble("here: jmp (here).l\n nop", 0x123400) == bytes.fromhex("4ef9 00123400 4e71")


@pytest.mark.toolchain
def test_the_assembler_refuses_later_processors():
    with pytest.raises(ProgramFailed, match="extb"):
        assemble("extb.l %d0")


@pytest.mark.mame
def test_probes_see_and_steer_a_run():
    idle, pressed = (probes.memory(0xFF0000, 1, frame=frame) for frame in (4, 9))
    poked = probes.memory(0xFF0100, 5, frame=3)
    shots, data = probes.pictures([8]), probes.reads(0x200, 0x4000, fetches=False)
    bus = probes.reads(0x200, 0x4000)
    steer = [
        probes.hold("P1 Up", range(5, 10)),
        probes.write(0xFF0100, b"\x12\x34", frame=2),
        probes.write(0xFF0102, b'"\\\n', frame=2),
    ]
    seen = mame.run(mame.genesis(CARTRIDGE), [idle, pressed, poked, shots, data, bus, *steer])
    assert (seen[idle][0] & 1, seen[pressed][0] & 1) == (1, 0)
    assert seen[poked] == b'\x12\x34"\\\n'
    assert (seen[shots][8][100, 100] > 0).tolist() == [True, False, False]
    assert seen[data].tolist() == [0x300, 0x301, 0x303]
    assert seen[bus].tolist() == [*range(0x200, 0x22C), 0x300, 0x301, 0x303]


@pytest.mark.mame
def test_the_trace_lists_each_instruction():
    trace = probes.executed()
    seen = mame.run(mame.genesis(CARTRIDGE), [trace], frames=2)
    assert seen[trace].tolist() == [0x200, 0x208, 0x212, 0x21A, 0x21E, 0x228]


@pytest.mark.mame
def test_an_error_in_a_frame_callback_is_not_swallowed():
    late = probes.memory(0, 2, frame=2, space="decrypted_opcodes")
    with pytest.raises(ProgramFailed, match="no address space decrypted_opcodes"):
        mame.run(mame.genesis(CARTRIDGE), [late])


@pytest.mark.mame
@pytest.mark.toolchain
def test_cps2_reads_are_seen_in_the_view_that_they_use(sample_zip):
    opcode = probes.reads(0, 0x400000, space="decrypted_opcodes")
    data = probes.reads(0, 0x400000)
    seen = mame.run(mame.cps2("mvsc", sample_zip(HOST)), [opcode, data], frames=30)
    for view, probe in (("opcode", opcode), ("data", data)):
        tables = [table for table in truth(HOST).id_tables.values() if table.view == view]
        assert any(row.address in seen[probe] for table in tables for row in table.rows)
    code = [piece.range.start for piece in truth(HOST).owned if piece.kind == "code"]
    assert any(start in seen[opcode] for start in code)
    assert not any(start in seen[data] for start in code)


@pytest.mark.mame
def test_a_play_is_kept_until_a_byte_of_the_game_or_its_script_changes(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    colour, other = (probes.memory(at, 2) for at in (0x300, 0x200))
    assert plays.run(mame.genesis(CARTRIDGE), [colour])[colour] == b"\0\x0e"

    monkeypatch.setattr(mame, "start_headless", lambda *_: 1 / 0)
    assert plays.run(mame.genesis(CARTRIDGE), [colour])[colour] == b"\0\x0e"
    for cartridge, probe in ((CARTRIDGE[:-1] + b"\1", colour), (CARTRIDGE, other)):
        with pytest.raises(ZeroDivisionError):
            plays.run(mame.genesis(cartridge), [probe])
