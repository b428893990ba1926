"""The segmentation methods by their stored names, with what users are told that they are."""

METHOD_TITLES = {
    "network": "Neural network",
    "context": "Cascade of boosted trees",
    "paper": "Random forest (as published)",
}
DEFAULT_METHOD = "network"
