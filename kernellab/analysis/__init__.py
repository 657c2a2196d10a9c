"""Conclusions drawn from verdicts and times. Nothing here draws or prints."""
