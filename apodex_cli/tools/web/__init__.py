"""The tools that --web offers. They connect from apodex's own process, so the jail needs no network."""
