"""Running tasks on threads, helper processes or a cluster. Nothing here knows of segmentations."""
