"""Whether a run could work on this machine, and the remedy where it could not."""
