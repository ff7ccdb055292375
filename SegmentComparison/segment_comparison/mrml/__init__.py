"""The logic class: MRML nodes in, MRML nodes out."""
