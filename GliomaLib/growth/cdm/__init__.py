"""Classification-based diffusion: its model, features and training."""
