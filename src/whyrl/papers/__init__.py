"""The two papers' experiments, each remade by `whyrl reproduce`."""
