"""Whole tasks in one call."""
