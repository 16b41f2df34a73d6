"""The game plugins that ship with portkernel."""
