"""A scripted porter, who answers each finding from the truth and does nothing unasked."""
