"""A second family of sample games, generated from a seed. See docs/sample-games.md.

`generator` makes the games, `porter` ports a fighter between them, and `judge` holds the build
against the linker and MAME. `trial.Outcome` is what comes of it.
"""
