"""A loop over objects in Python, against the same in C# with ClrMD."""

import sys
import tempfile
from pathlib import Path

from harness import paths
from harness.debuggee import Debuggee
from pairs import compare, has

# Three in four are nodes, which makes just over a million.
OBJECTS = 1_340_000


def run(pairs):
    with tempfile.TemporaryDirectory() as folder:
        with Debuggee(paths.NET10, folder, paths.HEAP) as process:
            process.ask(f"flat={OBJECTS}")
            core = process.dump("heap")
        weighed = process.report["nodes"]
        check = has(f"{weighed + OBJECTS * 3 // 4} objects weigh {sum(range(weighed))}\n".encode())
        ours = [sys.executable, Path(__file__).with_name("sum_field.py"), core]
        dac = paths.framework(paths.NET10) / "libmscordaccore.so"
        peer = [process.root / "dotnet", paths.ROOT / "build/bench/ClrMdSum.dll", core, dac]
        title = "Python: the sum of a field over 1M objects"
        compare(title, (ours, check), (peer, check), pairs, PYTHONPATH=str(paths.PYTHON_PACKAGES))
