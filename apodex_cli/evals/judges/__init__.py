"""The ways in which a trial gets its score."""
