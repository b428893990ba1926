"""Pictures, charts and the HTML report."""
