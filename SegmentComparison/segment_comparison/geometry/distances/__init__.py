"""The distances from one surface to another, and the searches that find them."""
