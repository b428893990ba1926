"""The default method: a small U-Net that PyTorch trains and NumPy runs."""
