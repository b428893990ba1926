"""Training the network. This package alone imports PyTorch."""
