"""Measures a model on this machine."""
