"""What is said to the model and by it: the dialogue, its compaction, and answers that must fit a schema."""
