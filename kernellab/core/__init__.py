"""Plain data and its rules. Everything else is built on these."""
