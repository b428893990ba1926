"""Decision trees: training, voting and storage. Knows nothing of images."""
