"""The commands prepare, fit, predict and evaluate."""
