"""Format results for people: text, pictures and HTML."""
