"""Summaries, tests and agreement over many rows.

They use scipy.special and not scipy.stats, whose import outlasts a small batch.
"""
