"""Scoring protocols for segmentation and growth."""
