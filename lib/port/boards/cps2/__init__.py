"""The Capcom CPS-2 board."""
