"""A trained network, and what it takes to feed it."""
