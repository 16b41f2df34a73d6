"""The version of portkernel."""

VERSION = "0.2.0"
