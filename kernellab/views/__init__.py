"""Verdicts and times, put into words, tables and pages."""
