"""Nodes become snapshots that own their data. No node is changed."""
