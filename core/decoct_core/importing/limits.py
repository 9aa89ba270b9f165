"""What an import may hold. Past a limit it is refused."""

from dataclasses import dataclass

from decoct.errors import DecoctError

MOST_FILES = 2_000_000
MOST_BYTES = 500 << 30  # unpacked
LARGEST_FILE_BYTES = 256 << 20  # of one image or label table
MOST_PIXELS = 150_000_000  # of one image
MOST_CLASSES = 1000


@dataclass
class Tally:
    files: int = 0
    size: int = 0

    def add(self, size: int, files: int = 1) -> None:
        self.files, self.size = self.files + files, self.size + size
        if self.files > MOST_FILES:
            raise DecoctError(f"There are more than {MOST_FILES:,} files, which is the limit")
        if self.size > MOST_BYTES:
            raise DecoctError(f"The files unpack to more than {MOST_BYTES >> 30} GiB, which is the limit")
