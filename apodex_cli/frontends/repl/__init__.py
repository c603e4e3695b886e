"""The parts of the interactive prompt. `repl.py` puts them together."""
