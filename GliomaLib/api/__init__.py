"""The Python API: thin calls on the workflows, with results that save and show themselves."""
