"""Take each object out of an image, run the agent again, and say which ones decide its action."""
