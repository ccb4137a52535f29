"""Looking at a model: its metrics, its reasons, what it holds, and its doubts about labels."""
