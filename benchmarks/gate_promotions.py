"""Print the gate's simulated promotion rates, without and with cross-validation.

python benchmarks/gate_promotions.py [ATTEMPT_COUNT]
"""

import sys

import harness  # noqa: F401

from helpers.gate_simulation import measure_promotion_rates

LIVE_ANGLE_RATIOS = {"equal": 1, "better": 2}


def main():
    attempt_count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print("| Candidate | Labels | Holdout alone | With cross-validation |\n|---|---|---|---|")
    for name, ratio in LIVE_ANGLE_RATIOS.items():
        for label_count in (400, 1500, 3000):
            before, after = measure_promotion_rates(attempt_count, label_count, ratio)
            print(f"| {name} | {label_count:,} | {before:.1%} | {after:.1%} |", flush=True)


if __name__ == "__main__":
    main()
