"""Plans on a real card: link, run and time. Linking needs no card."""
