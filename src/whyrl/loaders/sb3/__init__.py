"""Stable-Baselines3 and sb3-contrib: saved `.zip` files, which need neither installed, and live models."""
