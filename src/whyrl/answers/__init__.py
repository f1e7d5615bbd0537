"""What would have happened: other futures of an episode, its mistakes, and its key moments."""
