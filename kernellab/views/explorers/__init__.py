"""Pictures of what a kernel did, as functions of a reader's choices. Nothing here knows of widgets."""
