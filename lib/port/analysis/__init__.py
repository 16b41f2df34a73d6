"""Analyses of one program that know nothing of fighters."""
