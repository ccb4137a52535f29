"""Shrinking a model to a size: keep the features that matter, round their weights, and drop the counts.

`importance` says how much each feature matters, `quantise` makes a column's weights at a given tolerance for
error, and `search` finds the finest tolerance at which the file fits.
"""
