"""The Atari games, and their emulator as an environment."""
