"""The code that runs inside the jail. apodex's own process never imports it."""
