"""Executable environments of TRACES: a hidden world behind budgeted actions, which scores itself."""
