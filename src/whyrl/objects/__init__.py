"""The things in a picture: finding them, following them and taking them out. It knows nothing of agents.

On an Atari game's `footage`, `patches` splits a screen by colour, and `survey` learns from a `sample` of an episode
what moves and what is usual. `watching` and `tracking` follow things from screen to screen, `clips` and `removal` give
the input without them, and `kinds` says what they are called. `segments` does a rougher job on any other image.
"""
