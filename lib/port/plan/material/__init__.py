"""New material: binaries, code, hooks, patches and other people's hacks."""
