"""A stand-in for the Slicer application on the real `slicer-core`, as strict as PythonQt. See docs/development.md."""
