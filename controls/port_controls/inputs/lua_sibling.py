"""Lua as a sibling engine would be: fields added to its structs, functions gone, a new link order.

sibling().program.truth.symbols, sibling().offsets["lua_State.top"]
"""

import functools
import hashlib
import pickle
import random
import re
from pathlib import Path

from attrs import frozen

from port.rig.toolchain import run_tool
from port.workspace.receipts import Input
from port_controls.inputs.cache import cached
from port_controls.inputs.compiled import (
    FLAGS,
    LOW,
    SOURCES,
    Program,
    labelled,
    link_objects,
    recipe,
    unpack,
)

# The header, the text before which a field is inserted, and that field. Shifts are uneven.
_INSERTIONS = (
    ("lstate.h", "  StkId top;  /* first free slot in the stack */", "void *added;"),
    ("lstate.h", "  volatile lua_Hook hook;", "short added_later[3];"),
    ("lstate.h", "  stringtable strt;", "void *added[2];"),
    ("lstate.h", "  GCObject *survival;", "void *added_later;"),
    ("lobject.h", "  Node *node;", "void *added;"),
    ("lobject.h", "  TValue *k;  /* constants used by the function */", "int added[2];"),
)
_FIELDS = {
    "lua_State": "status allowhook nci top l_G ci stack_last stack openupval tbclist gclist twups"
    " errorJmp base_ci hook errfunc nCcalls oldpc basehookcount hookcount hookmask",
    "global_State": "frealloc ud totalbytes GCdebt GCestimate lastatomic strt l_registry nilvalue"
    " seed currentwhite gcstate gckind gcstopem genminormul genmajormul gcstp gcemergency gcpause"
    " gcstepmul gcstepsize allgc sweepgc finobj gray grayagain weak ephemeron allweak tobefnz"
    " fixedgc survival old1 reallyold firstold1 finobjsur finobjold1 finobjrold twups panic"
    " mainthread memerrmsg tmname warnf ud_warn",
    "Table": "flags lsizenode alimit array node lastfree metatable gclist",
    "Proto": "numparams sizeupvalues sizek sizecode sizelineinfo sizep sizelocvars linedefined"
    " k code p upvalues lineinfo abslineinfo locvars source gclist",
}
_LEFT_OUT = ("luac", "lutf8lib")
_DROP_EVERY = 7  # of the functions that libraries register


@frozen
class Sibling:
    program: Program
    offsets: dict[str, tuple[int, int]]  # of "struct.field", in Lua and in the sibling


@functools.cache
def sibling(base: int = LOW, optimise: str = "-O2") -> Sibling:
    flags = (optimise, *FLAGS)
    edition = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]
    stem = f"compiled-{recipe()}/lua-sibling{optimise}-{edition}"

    def make(scratch: Path) -> bytes:
        built = cached(f"{stem}.pickle", functools.partial(_build, flags))
        objects, offsets = pickle.loads(built.read_bytes())
        (scratch / "all.ro").write_bytes(objects)
        return pickle.dumps((*link_objects(scratch / "all.ro", base, scratch), offsets))

    image, truth, offsets = pickle.loads(cached(f"{stem}-{base:#x}.pickle", make).read_bytes())
    how = " ".join(["-m68000", *flags, f"-Ttext={base:#x}"])
    identity = Input(f"edited lua{optimise} at {base:#x}", SOURCES["lua"].sha256, how)
    return Sibling(Program(identity, image, base, truth), offsets)


def _build(flags: tuple[str, ...], scratch: Path) -> bytes:
    unpack(SOURCES["lua"], scratch)
    before = _offsets(scratch)
    for header, place, field in _INSERTIONS:
        head, tail = (scratch / header).read_text(encoding="utf-8").split(place)
        (scratch / header).write_text(f"{head}  {field}\n{place}{tail}", encoding="utf-8")
    offsets = {name: (before[name], offset) for name, offset in _offsets(scratch).items()}
    units = sorted(file.stem for file in scratch.glob("*.c") if file.stem not in _LEFT_OUT)
    random.Random(4).shuffle(units)
    for unit in units:
        source = scratch / f"{unit}.c"
        text = source.read_text(encoding="utf-8")
        for entry in re.findall(r'(?m)^ *\{"\w+", +[a-z]\w+\},\n', text)[2::_DROP_EVERY]:
            text = text.replace(entry, "")  # the compiler then drops the function
        source.write_text(text, encoding="utf-8")
        assembly = run_tool("gcc", *flags, "-S", source.name, "-o", "-", folder=scratch)
        run_tool("as", "-o", f"{unit}.o", folder=scratch, stdin=labelled(assembly))
    run_tool("ld", "-r", *(f"{unit}.o" for unit in units), "-o", "all.ro", folder=scratch)
    return pickle.dumps(((scratch / "all.ro").read_bytes(), offsets))


def _offsets(scratch: Path) -> dict[str, int]:
    """As the compiler lays the structs out."""
    fields = [(struct, field) for struct, names in _FIELDS.items() for field in names.split()]
    values = ",".join(f"offsetof({struct},{field})" for struct, field in fields)
    source = f'#include "lstate.h"\nlong offsets[] = {{{values}}};\n'.encode()
    assembly = run_tool("gcc", "-xc", "-S", "-", "-o", "-", folder=scratch, stdin=source)
    numbers = map(int, re.findall(rb"\.long\s+(\d+)", assembly))
    return dict(zip(map(".".join, fields), numbers, strict=True))
