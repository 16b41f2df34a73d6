"""Whether a build is right, and whether a refusal names a true cause."""
