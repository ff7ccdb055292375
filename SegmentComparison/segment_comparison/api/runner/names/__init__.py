"""The names of the structures, which only the whole run settles."""
