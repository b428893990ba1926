"""What the two modules share inside Slicer."""
