"""Where two segments differ, as plain data. Nothing here draws."""
