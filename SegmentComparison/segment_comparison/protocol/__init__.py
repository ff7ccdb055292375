"""The protocol: everything that shapes a number, with each option declared once."""

from segment_comparison.protocol.protocol import OPTIONS, Option, Protocol

__all__ = ["OPTIONS", "Option", "Protocol"]
