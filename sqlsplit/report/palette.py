"""The colours of the classes, the same in every drawing and chart."""

# Blue and orange come first, as two classes must be told apart with any kind of colour vision.
_COLOURS = [
    *("#4c86c6", "#f0973a", "#4aa56b", "#d6544f", "#8f6fc4", "#3fb8c4", "#e3c63b", "#e07fb8", "#96694c", "#9cc348"),
    *("#274b7a", "#b35c0c", "#1f6640", "#8c2332", "#53348a", "#a9c9ee", "#f8cda0", "#a9ddc0", "#f2b3b0", "#5f6672"),
]
DISTINCT = len(_COLOURS)


def colour(place: int) -> str:
    return _COLOURS[place % DISTINCT]
