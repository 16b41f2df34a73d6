"""Run other programs: MAME and the cross toolchain."""
