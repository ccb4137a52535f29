"""Tuning: what a model learns about itself by leaving rows out of its counts.

A row can be subtracted from a tally, so each row of a sample can be scored as if it had never been learned.
Those scores give the recipe of `auto`, the thresholds for `sure`, and the estimate of accuracy.

`sample` chooses the rows, `loo` scores them, `blend` fits the recipe, and `thresholds` does the rest.
`tune` runs these in turn.
"""
