"""Scores and reports for results files."""
