"""What every layer uses: grids, studies, label maps, filters and registration."""
