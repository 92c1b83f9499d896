"""Reading back what was drawn."""

import numpy as np


def dots(ax, label):
    """Return the coordinates of the dots whose label in the legend ends with `label`."""
    (found,) = (each for each in ax.collections if each.get_label().endswith(label))
    return np.asarray(found.get_offsets())


def bars(container):
    """Return the centres and the heights of upright bars."""
    return np.array([(bar.get_center()[0], bar.get_height()) for bar in container]).T


def ticks(axis):
    return {
        label.get_text(): at
        for label, at in zip(axis.get_ticklabels(), axis.get_ticklocs(), strict=True)
    }
