"""From lessons and kernel files to notebooks, model answers and records."""
