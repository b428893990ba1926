"""Normal anatomy: the atlas, the midline and tissue maps."""
