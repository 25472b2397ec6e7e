"""Measures the two rates of docs/verification.md: `.venv/bin/python -m benchmarks.verdicts [WORD...]`."""

import argparse
import functools
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.verdicts import models
from benchmarks.verdicts.corpus import CONTROLS, CORRECT, FAULTS, Correct, Fault
from benchmarks.verdicts.deploying import deploy_correct, deploy_faulty, was_judged
from tests.support.stack import Stack

_MOST_CORRECT_NOT_GREEN = 0.05


def _verdict(stack: Stack, case: Fault | Correct) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        job = deploy_correct(stack, case) if isinstance(case, Correct) else deploy_faulty(stack, case, Path(scratch))
    verdict = job["result"]["verdict"] if was_judged(job) else "not judged"
    why = job["result"]["why"] if was_judged(job) else job["findings"][0]["cause"]
    print(f"| {case} | {verdict} | {why} |", flush=True)
    return str(verdict)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.verdicts", description=__doc__)
    parser.add_argument("words", metavar="WORD", nargs="*", help="run only the cases whose names have all of them")
    words = parser.parse_args().words
    print("| Case | Verdict | Why |\n|---|---|---|")
    models.folder()  # Trained once, before two jobs ask for them.
    # No time is measured, so two jobs can run at once.
    with Stack() as stack, ThreadPoolExecutor(2) as pool:
        judge = functools.partial(_verdict, stack)
        faults, controls, correct = (
            list(pool.map(judge, [case for case in cases if all(word in str(case) for word in words)]))
            for cases in (FAULTS, CONTROLS, CORRECT)
        )
    print()
    for name, verdicts in (("Planted faults", faults), ("Controls", controls), ("Correct deploys", correct)):
        counts = ", ".join(f"{verdicts.count(each)} {each}" for each in sorted(set(verdicts)))
        print(f"{name}: {len(verdicts)}{counts and f' ({counts})'}")
    is_met = set(faults) <= {"fail", "unverified"} and set(controls) <= {"pass"}
    return int(not (is_met and len(correct) - correct.count("pass") <= _MOST_CORRECT_NOT_GREEN * len(correct)))


if __name__ == "__main__":
    sys.exit(main())
