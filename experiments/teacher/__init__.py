"""SmolVLM writes the descriptions that `general` learns from. Its text is model-labelled."""
