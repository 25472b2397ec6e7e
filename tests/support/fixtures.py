"""Fixtures that start the real product."""
