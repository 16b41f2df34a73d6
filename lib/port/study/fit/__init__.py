"""What `measure` answers: does this fighter fit that game, and what must change?"""

from port.study.fit.model import PortFit

__all__ = ["PortFit"]
