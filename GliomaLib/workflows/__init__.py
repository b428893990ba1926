"""Whole jobs that join the parts."""
