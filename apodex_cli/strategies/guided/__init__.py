"""The guided strategy: the runtime leads a small model through short attempts, and takes back what fails."""
