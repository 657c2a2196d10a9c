"""Batch grading: from an LMS download to a gradebook. docs/instructors.md describes it."""
