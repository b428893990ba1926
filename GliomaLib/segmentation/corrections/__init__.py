"""Correcting a result by click: add, remove, cavity, and "does not enhance"."""
