"""Copy a compilation database from standard input to standard output, with one command per file.

clang-tidy checks a file once for each of its commands, and the loader is compiled several times over.
"""

import json
import sys

first: dict[str, object] = {}
for entry in json.load(sys.stdin):
    first.setdefault(entry["file"], entry)
json.dump(list(first.values()), sys.stdout)
