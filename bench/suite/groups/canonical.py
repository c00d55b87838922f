"""Runs the C++ benchmark in bench/canonical, and holds its ratios against their goals."""

import re
import subprocess
from collections.abc import Iterator

from suite.lab import PROXY_CORES, Lab
from suite.report import Row, require
from suite.usage import pinned

RATIO = re.compile(r"^(\S+) +(\d+) MB/s +([\d.]+)x (\S+)$", re.MULTILINE)


def fingerprints(lab: Lab) -> Iterator[Row]:
    """Speed of the fingerprint, over nlohmann's parse and dump with the same hash; for forms, over JSON's"""
    build = lab.settings.binary.parent
    program = build / "bench" / "canonical" / "canonical_bench"
    require(program.is_file(), f"{program} is not there: cmake --build {build} --target canonical_bench")
    options = [f"--benchmark_min_time={lab.settings.seconds / 10}", f"--benchmark_repetitions={lab.settings.rounds}"]
    options += ["--benchmark_enable_random_interleaving", f"--benchmark_filter={'KiB' if lab.settings.quick else 'iB'}"]
    with pinned(PROXY_CORES):
        result = subprocess.run([str(program), *options], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    ratios = RATIO.findall(result.stdout)
    require(result.returncode == 0 and ratios and "ERROR" not in result.stdout, f"it printed:\n{result.stdout}")
    for name, rate, ratio, baseline in ratios:
        goal = 5 if baseline.endswith("nlohmann") else 1
        yield Row(name, float(ratio), "x", f"{rate} MB/s, against {baseline}", at_least=goal)
