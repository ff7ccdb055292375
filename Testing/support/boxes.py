"""Boxes in a 40 mm cube, for hand calculations."""

import numpy as np

from segment_comparison import compare


def filled(*boxes, shape=(40, 40, 40)):
    array = np.zeros(shape, np.uint8)
    for box in boxes:
        array[box] = 1
    return array


CUBE = filled(np.s_[5:15, 5:15, 5:15])
SHIFTED = filled(np.s_[7:17, 5:15, 5:15])
GROWN = filled(np.s_[3:17, 3:17, 3:17])
WITH_ISLAND = CUBE | filled(np.s_[30:33, 8:12, 8:12])
EMPTY = filled()


def compared(reference, test, **options):
    return compare(reference, test, **{"spacing": (1,) * reference.ndim, **options})


def only_row(reference, test, **options):
    (row,) = compared(reference, test, **options).rows()
    return row
