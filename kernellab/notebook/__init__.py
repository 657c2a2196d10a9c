"""What a learner meets in a notebook."""
