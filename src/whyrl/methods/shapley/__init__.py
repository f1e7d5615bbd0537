"""Shapley values over features, cells or regions."""
