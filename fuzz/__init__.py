"""Coverage-guided fuzzing of the kernel's parsers. CONTRIBUTING.md says how to run it."""
