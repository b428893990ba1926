"""Reading, grids, registration, brain mask, atlas and tissue maps."""
