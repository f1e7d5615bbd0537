"""Compiled loops for the CPU. Each has a slow, obvious twin in the tests."""
