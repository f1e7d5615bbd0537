"""The level studio: a page on which a designer paints, and a server that answers it."""
