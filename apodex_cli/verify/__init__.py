"""What done means: the commands and the required files, and how near the work is to them."""
