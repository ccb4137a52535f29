"""What the command `label` does behind its page: choosing each next row, saving labels, and estimating."""
