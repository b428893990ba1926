"""Made-up scans, and made-up faults in real ones."""
