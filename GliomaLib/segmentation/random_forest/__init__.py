"""The random forest of the segmentation paper, section by section."""
