"""Gymnasium environments: making one, and reading what it gives and takes."""
