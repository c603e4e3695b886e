"""What the model is told before it acts: the project, the request, and the files that they point to."""
