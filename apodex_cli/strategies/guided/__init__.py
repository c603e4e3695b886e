"""Has a small model write code or a file outside a free tool call, where it does better."""
