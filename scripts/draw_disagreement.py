"""Draw docs/images/disagreement.png: where multinomial and one-versus-all choose different classes.

Run it with the `report` extra installed: python scripts/draw_disagreement.py
"""

from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from tallybayes import rules

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "images" / "disagreement.png"
THETA = np.array([[13, 13, 2], [6, 6, 16], [2, 2, 24]]) / 28
COLOURS = ["#bcd9f0", "#f6e7b2", "#c6e5cf", "#b8352c"]  # The three classes, then disagreement.
LONGEST = 12


def classes(common, third):
    """Both rules' classes for documents that hold words 1 and 2 `common` times in all, and word 3 `third`."""
    documents = np.stack([common / 2, common / 2, third], axis=-1)
    return rules.multinomial(THETA).predict(documents), rules.one_vs_all(THETA).predict(documents)


def main():
    counts = np.linspace(0.001, LONGEST, 1200)
    multinomial, ova = classes(*np.meshgrid(counts, counts))

    # The background is opaque, so that the picture reads the same on a light page and a dark one.
    figure = Figure(figsize=(6.4, 5.4), facecolor="white", layout="constrained")
    axes = figure.subplots()
    axes.imshow(
        np.where(multinomial == ova, multinomial, 3),
        cmap=ListedColormap(COLOURS),
        origin="lower",
        extent=(0, LONGEST, 0, LONGEST),
        aspect="auto",
        interpolation="nearest",
    )
    axes.set(xlabel="Occurrences of words 1 and 2 together", ylabel="Occurrences of word 3")
    axes.set_title("The two rules disagree in the red wedges")

    for common, third in [(9, 1.1), (7.5, 8), (1.7, 10.4), (10.6, 4.95), (5.3, 11.2)]:
        one, other = classes(np.array(common), np.array(third))
        if one == other:
            axes.text(common, third, f"Both: class {one}", ha="center", va="center", size=11)
        else:
            label = f"Multinomial: {one}\nOne-versus-all: {other}"
            box = {"facecolor": "white", "edgecolor": COLOURS[3], "boxstyle": "round"}
            axes.text(common, third, label, ha="center", va="center", size=8.5, bbox=box)
    axes.plot(2, 1, "o", color="black", markeredgecolor="white", markersize=8)
    axes.annotate("f = (1, 1, 1)", (2, 1), (2.6, 0.3), arrowprops={"arrowstyle": "-"})

    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main()
