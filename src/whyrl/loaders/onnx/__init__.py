"""ONNX files: the exports of Godot RL, Unity ML-Agents and Stable-Baselines3, and plain networks."""
