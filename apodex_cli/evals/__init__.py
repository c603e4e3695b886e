"""Evaluation: runs the product's own loop on graded tasks, and reports how it did."""
