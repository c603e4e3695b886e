"""Keeps the values in well-known secret files out of all that comes from the jail."""
