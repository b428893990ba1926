"""From loaded scans to a Study: checks, alignment and the brain mask."""
