"""A trained model, and the way from its counts to its answers.

`weights` turns the counts into a `LinearScorer`. That gives scores, `Decisions` turns those into labels,
probabilities and `sure`, and `Predictions` lays them out as the columns that `predict` writes.
"""
