"""What every seed has in common: the two games' file layouts and fighters."""

from collections.abc import Mapping

from attrs import frozen

_NAMES = "Abel Brin Cato Dara Eno Fay Gil Hana Ivo Juno Kip Lux Mara Nox Oda Pell"
VETERANS = dict(enumerate(_NAMES.split()))
NEWCOMERS = {0x10: "Quill", 0x11: "Rook", 0x13: "Sable"}
HOST_ONLY = ("Cato", "Juno", "Kip")
REBALANCED = ("Eno", "Hana", "Nox")  # their code differs between the games
SHARED = {id: name for id, name in VETERANS.items() if name not in HOST_ONLY}
TICKS = 260  # in a round


@frozen(eq=False)
class Side:
    name: str
    set_name: str  # whose file layout it borrows
    bias: int  # the engine adds it to some tile codes
    cast: Mapping[int, str]

    @property
    def ids(self) -> dict[str, int]:
        return {name: id for id, name in self.cast.items()}

    def fighter_for(self, id: int) -> str:
        """Whose rows this id has."""
        return self.cast.get(id) or self.cast.get(id & 15) or self.cast[0]


HOST = Side("host", "vsavj", 0x3800, VETERANS)
DONOR = Side("donor", "vsav2", 0x4200, SHARED | NEWCOMERS)
