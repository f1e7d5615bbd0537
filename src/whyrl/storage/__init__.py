"""The `.npz` format of episodes and explanations."""
