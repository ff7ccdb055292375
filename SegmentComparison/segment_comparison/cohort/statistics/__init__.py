"""Statistics on plain arrays. They use scipy.special and not scipy.stats, whose import outlasts a small batch."""
