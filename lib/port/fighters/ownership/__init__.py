"""What each fighter's rows reach, and whose it is."""

from port.fighters.ownership.claims import Ownership, Piece, find_ownership
from port.fighters.ownership.sizing import Material, material

__all__ = ["Material", "Ownership", "Piece", "find_ownership", "material"]
