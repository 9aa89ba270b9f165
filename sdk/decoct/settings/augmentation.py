"""Switches for data where an augmentation changes an image's class."""

from decoct.settings.base import Settings


class AugmentationSwitches(Settings):
    """They hold for the condensing and for the students. Null leaves it to the data set."""

    flip: bool | None = None
    """Mirroring left to right."""
    colour: bool | None = None
    """Changes of brightness, saturation and contrast."""
