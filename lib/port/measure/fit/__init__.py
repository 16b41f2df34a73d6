"""One whole port: does this fighter fit that game, and what must change?"""

from port.measure.fit.model import PortFit
from port.measure.fit.run import measure_port

__all__ = ["PortFit", "measure_port"]
