"""Overlap scores, volumes and diameters."""
