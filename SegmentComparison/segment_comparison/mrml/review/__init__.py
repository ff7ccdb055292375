"""A review whose cases are shown in the scene."""
