"""The growth models that learn nothing."""
