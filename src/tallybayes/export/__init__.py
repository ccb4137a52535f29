"""A model as a file that works without tallybayes: a table of weights, a SQL query or a JavaScript module."""
