"""The experiments behind docs/results.md and docs/model-card.md."""
