"""Consumers of events: the REPL, one-shot output and the JSON stream."""
