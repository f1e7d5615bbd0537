"""The things on an Atari screen: finding them, following them and taking them out. It knows nothing of agents.

`patches` splits a screen by colour, `survey` learns from an episode what moves and what is usual, `watching` and
`tracking` follow things from screen to screen, `removal` gives the input without them, and `kinds` names them.
"""
