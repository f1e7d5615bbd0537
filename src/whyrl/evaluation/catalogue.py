"""The metrics, and what each tells."""

METRICS = {
    "truth": "How well a map ranks the objects that the emulator can really take out of the game. Higher is better.",
    "selectivity": "The share of pixels that holds 90% of a map. Lower is more selective.",
    "insertion": "How soon the output returns as pixels are put back, most salient first. Higher is better.",
    "deletion": "How soon the output goes as pixels are blacked out, most salient first. Lower is better.",
    "sanity": "How alike the map stays as the network is randomised from the top down. Lower is better.",
    "action-sensitivity": "The correlation with the third-best action's map. Lower is more about the action.",
    "time": "Seconds of one thread for a map.",
}
HIGHER_IS_BETTER = ("truth", "insertion")
