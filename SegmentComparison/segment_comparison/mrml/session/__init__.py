"""The panel's state and decisions, without Qt. The widget shows a `Session`, and tells it what the user does."""
