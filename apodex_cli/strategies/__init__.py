"""The ways to see a task through: ReAct, the guided workflow for small models, and a team."""
