"""Dataflow over the control-flow graph."""
