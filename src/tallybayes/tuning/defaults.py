_T = (0.0, 0, 0.3, 0.3, 0, 0, 0, 0, 0, 0, 0.5, 0, 0, 0, 0, 0, 0, 0, 0, 0)
ONE = ({"words": _T, "pairs": _T, "subwords": tuple(0.1 * t for t in _T)}, (0.5, 0.0))
SEVERAL = ONE
