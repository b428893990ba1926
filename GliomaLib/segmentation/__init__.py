"""The two segmentation methods and θ relabeling."""
