"""Opens a session: its settings, model and jail, and the controller that front ends drive."""
