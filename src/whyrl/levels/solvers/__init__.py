"""Sokoban's two solvers: gym-pcgrl's, for its statistics and rewards, and an exact one for the criteria."""
