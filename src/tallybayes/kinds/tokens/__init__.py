"""What text and categories share. Both are counted as tokens, in tables of 64-bit keys.

A text has many tokens, and a category has one: its whole value. A number column uses the same tables for its
single values.
"""
