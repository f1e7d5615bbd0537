"""From whatever the user has to an `Agent`, with one file for each format."""
