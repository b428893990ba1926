"""The `glioma` command: parsing and printing only."""
