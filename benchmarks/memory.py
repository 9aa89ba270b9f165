"""A process's memory, as Linux counts it."""

import re
from pathlib import Path
from typing import Literal


def resident_bytes(kind: Literal["VmRSS", "VmHWM"], process: int | Literal["self"] = "self") -> int:
    """Now, or at its peak."""
    return int(re.findall(rf"{kind}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) << 10
