"""Growth models. Each gives the order in which voxels join a tumour."""
