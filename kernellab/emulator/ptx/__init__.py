"""From PTX text to a flat list of statements, and what can be told of them without running them."""
