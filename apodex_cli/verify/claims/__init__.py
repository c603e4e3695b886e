"""Statement review: holds what is about to be delivered against the evidence for it."""
