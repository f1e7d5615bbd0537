"""Let an agent act in its environment."""
