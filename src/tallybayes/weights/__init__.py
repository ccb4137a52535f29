"""From counts to the weights of one linear model, made as they are needed."""
