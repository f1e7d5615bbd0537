"""How the bundled agents are made."""
