"""Borrowing the user's views to show a result or a case, and giving them back."""
