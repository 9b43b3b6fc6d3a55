"""The time and memory of reading and summarising a log, imports included: `python -m benchmarks.reading [ROWS]`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

_WRITE = """
import sys, numpy as np, pandas as pd
rows, rng = int(sys.argv[2]), np.random.default_rng(0)
day = pd.date_range("2031-01-01", periods=365).strftime("%Y-%m-%d").to_numpy()[rng.integers(365, size=rows)]
keyword, spend = np.char.add("keyword ", rng.integers(1000, size=rows).astype(str)), rng.gamma(2, 1.5, rows).round(2)
log = pd.DataFrame({"day": day, "keyword": keyword, "clicks": rng.poisson(spend), "spend": spend})
log.to_csv(sys.argv[1], index=False)
"""
_READ = """
import resource, sys, jaxbandit as jb
jb.read_log(sys.argv[1], arm="keyword", reward="clicks", cost="spend").summary()
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10))
"""

if __name__ == "__main__":
    rows = int(float(sys.argv[1])) if sys.argv[1:] else 10**6
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        subprocess.run([sys.executable, "-c", _WRITE, path, str(rows)], check=True)
        start = time.perf_counter()
        peak = subprocess.check_output([sys.executable, "-c", _READ, path], text=True).strip()
        print(f"{rows:,} rows of 1,000 arms: {time.perf_counter() - start:.1f} s, {peak} MB")
