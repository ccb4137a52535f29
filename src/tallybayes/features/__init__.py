"""Which column is what, and how cells become features."""
