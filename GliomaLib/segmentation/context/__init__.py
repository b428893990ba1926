"""The context forest: three stages of boosted trees, each of which sees the result of the one before."""
