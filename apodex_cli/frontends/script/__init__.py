"""One-shot tasks and batches: results on stdout, progress on stderr."""
