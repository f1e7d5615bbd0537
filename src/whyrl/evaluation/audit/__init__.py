"""What an agent relies on, found by playing with each part of what it senses hidden."""
