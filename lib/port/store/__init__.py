"""Write files: atomic outputs, locks, ledgers, journals and the cache."""
