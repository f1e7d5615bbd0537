"""The types that everything shares. Nothing here imports another part of whyrl, or PyTorch."""
