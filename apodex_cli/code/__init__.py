"""Knows source code: its definitions and syntax errors, what a request is about, and where a fault lies."""
