"""Where evidence goes that a run would replace under a name that the user did not give."""

import os
from datetime import datetime, timezone
from pathlib import Path

from sandproof.cli.console import progress


class Earlier:
    """`default` is the default file or folder. What is moved goes to a dated one beside it."""

    def __init__(self, default: Path) -> None:
        stamp = f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}-{os.urandom(4).hex()}"
        self._default, self._dated = default, default.with_stem(f"{default.stem}.{stamp}")

    def place_for(self, file: Path) -> Path:
        place = self._dated / file.relative_to(self._default)
        place.parent.mkdir(exist_ok=True)
        progress(f"moved the earlier {file} to {place}")
        return place
