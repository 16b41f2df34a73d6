"""Where a game keeps its struct fields and its globals. The donor's are shifted unevenly."""

from collections.abc import Mapping

from attrs import frozen

from port_controls.second_engine.generator.chance import Stream

A5 = 0xFF8000
PLAYER_SIZE = 0x400
SHOT_SIZE = 0x100
SHOTS = 8
_FREE_FIELD = 0x240  # no host code uses the struct from here to 0x300

_FIXED = {
    **{"on": 0, "vis": 1, "type": 2, "sub": 3, "state": 4, "move": 5, "step": 6, "flip": 0x0B},
    **{"pal": 0x0F, "x": 0x10, "y": 0x14, "bank": 0x18, "frame": 0x1C, "timer": 0x20},
    **{"fflag": 0x21, "count": 0x26, "owner": 0x30, "opp": 0x32, "hook": 0x34, "xv": 0x40},
    **{"yv": 0x44, "xa": 0x48, "ya": 0x4C, "hp": 0x50, "acc": 0x54, "boxes": 0x60},
    **{"boxset": 0x64, "hurt": 0x80, "atk": 0x8C, "push": 0x90, "boxid": 0x94},
    **{"id": 0x382, "voice": 0x390},
}
POINTERS = (
    *("frame", "hook", "boxes", "boxset", "hurt", "atk", "push", "ai", "tbl"),
    *("rows", "prop", "script"),
)
FROM_THE_ID = ("variant", "theme", "rival")  # these differ when a fighter gets another id
CURSOR_ID = 12  # in a select record
_SIZES = {
    **dict.fromkeys(("on", "vis", "type", "sub", "state", "move", "step", "flip", "pal"), 1),
    **dict.fromkeys(("timer", "fflag", "count", "id", "voice", "variant"), 1),
    **dict.fromkeys(("x", "y", "xv", "yv", "xa", "ya", "boxid", "walk", *POINTERS), 4),
    **{f"m{k}": 8 for k in range(6)},
    **{"select1": 0x20, "select2": 0x20, "picks": 4, "kernel_sp": 4, "tasks": 0x40},
}


@frozen
class Ram:
    fields: Mapping[str, int]  # offsets in the struct
    globals: Mapping[str, int]  # offsets from A5

    def address(self, name: str) -> int:
        return A5 + self.globals[name]

    def ported_to(self, host: "Ram") -> "Ram":
        """These names at the host's places. A field that the host lacks gets a free one."""
        fields = {n: host.fields.get(n, _FREE_FIELD + at % 16) for n, at in self.fields.items()}
        return Ram(fields, host.globals)


def size_of(name: str) -> int:
    return _SIZES.get(name, 2)


def lay_out(r: Stream, *, donor: bool) -> Ram:
    def shift(*choices: int) -> int:
        return r.choice(choices) if donor else 0

    own = "own0 own1" if donor else ""
    fields = {
        **_FIXED,
        **_row(0x100, f"meter freeze hits weight walk ai {own} aistep size tbl react tall"),
        **_row(0x180 + shift(4, 8, 0x10), "w0 w1 w2 w3 w4 w5"),
        **_row(0x1A0 + shift(0x12, 0x14, 0x20), "w6 w7 w8 w9 w10 w11"),
        **_row(0x300 + shift(8, 0x10, 0x18), "m0 m1 m2 m3 m4 m5"),
    }
    shifted = "cursor stage rng sndi sndsum shake secret name0 name1 name2 name3"
    variables = {
        **_row(0x80, "mode tick round sel1 sel2 vbl page wait"),
        **_row(0xA0 + shift(2, 6, 0xA), shifted),
        **_row(-0x4B80 + shift(0x52, 0x2E, 0x14), "v0 v1 v2 v3 v4 v5 v6 v7"),
        **_row(0x200 + shift(0x20, 0x40), " ".join(f"e{k}" for k in range(40))),
        "sndq": -0x4000 + shift(0x80, 0x100),
        "p1": 0x400,
        "p2": 0x400 + PLAYER_SIZE,
        "pool": 0x1400 + shift(0x400, 0x800),
        "fx": 0x3000,
    }
    return Ram(fields, variables)


def with_capcom(ram: Ram, r: Stream, *, donor: bool, players_moved: bool) -> Ram:
    """With the fields and globals of all the `capcom` features."""

    def shift(*choices: int) -> int:
        return r.choice(choices) if donor else 0

    own = "toggle far greeting handicap reach rows recovery tint shade theme rival pose taunt cue"
    own += " special prop prop_time script delay scripted side"
    fields = {**ram.fields, "variant": 0x0A, **_row(0x1E0 + shift(4, 0xA, 0x10), own)}
    variables = {
        **ram.globals,
        **_row(0x2C0 + shift(4, 0x10, 0x20), "select1 select2 picks task kernel_sp tasks ring_end"),
        "ring": -0x3000 + shift(0x40, 0x190),
    }
    if players_moved:
        variables["p1"] += shift(0x100, 0x400, 0x800)
        variables["p2"] = variables["p1"] + PLAYER_SIZE
    return Ram(fields, variables)


def _row(at: int, names: str) -> dict[str, int]:
    places = {}
    for name in names.split():
        places[name] = at
        at += size_of(name)
    return places
