"""The read-only operations, one file for each command. All front ends call these."""
