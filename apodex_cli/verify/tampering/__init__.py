"""Tells a check that passes because the work is right from one that was made to pass."""
