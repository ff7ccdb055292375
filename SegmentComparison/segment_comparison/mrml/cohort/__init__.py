"""Batches and observer studies in a scene."""
