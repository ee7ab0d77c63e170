"""Prints a JSON Lines log with only the fields named after it."""

import json
import sys
from pathlib import Path

if __name__ == "__main__":
    path, *names = sys.argv[1:]
    for line in map(json.loads, Path(path).read_text().splitlines()):
        print(json.dumps({name: line[name] for name in names}))
