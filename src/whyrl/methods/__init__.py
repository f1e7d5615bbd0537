"""The ways of explaining an action. `table.py` lists them, and `explaining.py` runs one."""
