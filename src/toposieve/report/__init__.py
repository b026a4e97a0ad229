"""What people read: summaries in words and the HTML report."""
