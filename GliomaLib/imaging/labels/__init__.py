"""The parts of the label map reader and writer in `label_files`."""
