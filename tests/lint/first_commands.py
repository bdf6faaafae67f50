"""Copy a compilation database from standard input to standard output, with one command per file.

clang-tidy checks a file once for each of its commands, and the loader is compiled several times over. The
options that tune GCC's optimiser are left out, as clang refuses those that it does not know.
"""

import json
import re
import sys

first: dict[str, object] = {}
for entry in json.load(sys.stdin):
    entry["command"] = re.sub(r" -(fno-|fipa-|malign-)\S+", "", entry["command"])
    first.setdefault(entry["file"], entry)
json.dump(list(first.values()), sys.stdout)
