"""Reads source code: its statements and functions, its syntax errors, and what is a test."""
