"""The panel's state and decisions, without Qt. The widgets show a `Session`, and tell it what the user does."""
