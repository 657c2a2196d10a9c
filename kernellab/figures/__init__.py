"""Pictures, for the notebook and the report alike."""
