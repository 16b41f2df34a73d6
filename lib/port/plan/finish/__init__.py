"""The last step of a plan: no step may undo or miss what another one moved or replaced."""
