"""A coordinator, a board and workers, on one model."""
