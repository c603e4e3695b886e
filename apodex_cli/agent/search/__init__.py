"""Try, check, rewind: the attempts at a task, and the tactic of each."""
