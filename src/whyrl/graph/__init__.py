"""A network as a short list of operations, recorded from one forward pass."""
