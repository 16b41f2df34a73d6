"""Everything that makes up one fighter, and all that it asks of the engine."""
