"""PCGRL (Khalifa et al., 2020): games, representations, environments, level files and tile art."""
