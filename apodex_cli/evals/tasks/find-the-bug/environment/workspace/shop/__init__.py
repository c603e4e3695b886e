"""A small shop. Money is in cents and weight in grams."""
