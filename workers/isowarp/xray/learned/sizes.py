"""The two sizes of the networks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    pixels: int
    """Across the square window that the networks see."""
    widths: tuple[int, ...]
    """An encoder's channels after each halving of the image."""
    blocks: int
    """Residual blocks at the last of those."""
    features: int
    hidden: int
    radii: tuple[int, ...]
    """How many cells a look-up reaches, on each level of the correlation pyramid."""
    iterations: int
    points: int
    """The contour points that are weighed together."""
    projector: tuple[int, ...]
    critic: int
    """A discriminator's channels."""
    generator: tuple[int, int]
    generator_blocks: int
    batch: int

    @property
    def cell_pixels(self) -> int:
        return int(2 ** len(self.widths))


SIZES = {
    "small": Size(96, (16, 32), 2, 32, 32, (4, 2), 2, 128, (64, 32), 16, (8, 16), 2, 4),
    "full": Size(256, (64, 96, 128), 4, 256, 128, (4, 4, 4, 4), 6, 512, (512, 256, 128), 64, (128, 256), 9, 16),
}
