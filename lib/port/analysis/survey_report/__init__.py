"""The answer of the `survey` command: counts, lists, findings and explanations."""
