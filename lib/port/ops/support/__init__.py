"""Shared parts of the operations: declaring one, reading its arguments, paging its result."""
