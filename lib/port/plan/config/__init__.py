"""The sections of a build config."""
