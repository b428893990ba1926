"""What the cascade's trees look at."""
