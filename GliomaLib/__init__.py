"""Glioma's logic layer: tumour segmentation, growth and measurement. For research, not a medical device."""

__version__ = "0.1.0"
DISCLAIMER = "For research use only. Not a medical device."
