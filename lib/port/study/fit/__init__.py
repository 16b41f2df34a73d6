"""One whole port: does this fighter fit that game, and what must change?"""

from port.study.fit.model import PortFit
from port.study.fit.run import measure_port

__all__ = ["PortFit", "measure_port"]
