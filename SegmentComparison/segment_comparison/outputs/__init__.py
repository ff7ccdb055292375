"""Tables, figures and reports as files."""
