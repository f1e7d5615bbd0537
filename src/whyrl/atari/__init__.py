"""Atari preprocessing and play."""
