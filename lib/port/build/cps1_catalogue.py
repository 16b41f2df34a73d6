"""Regenerate the bundled CPS-1 catalogue from MAME: `python -m port.build.cps1_catalogue`."""

from port.build.catalogue import regenerate

if __name__ == "__main__":
    regenerate("cps1")
