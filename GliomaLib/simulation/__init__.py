"""Synthetic studies, and simulated acquisition artefacts in real ones."""
