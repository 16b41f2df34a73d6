"""Reading contracts, run receipts and reviews, and judging what they close."""
