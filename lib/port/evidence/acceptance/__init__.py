"""Read contracts, run receipts and reviews, and judge which lanes they close."""
