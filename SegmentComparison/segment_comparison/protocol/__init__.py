"""The protocol: everything that shapes a number, with each option declared once."""
