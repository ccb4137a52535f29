"""Naive Bayes for text and tables, held as one linear model."""
