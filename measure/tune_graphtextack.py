"""The grid search for GraphTextack's default `beta` and `elites`: `python -m measure.tune_graphtextack`.

Fitness only ranks candidates, so only beta / alpha matters and alpha stays at 1. The seeds start at 100, so they
are disjoint from the leaderboard's. The best configuration has the largest mean drop under poisoning.
"""

from itertools import product

from tabulate import tabulate

from graphtextack.attacks.injection.graphtextack import GraphTextack
from graphtextack.benchmark import run

BETAS = (0.001, 0.01, 0.1, 1.0)
ELITE_COUNTS = (3, 6, 12)
FIRST_SEED = 100


def main() -> None:
    """Run the grid on Cora, and print the drop of each configuration and the best one."""
    attacks = [GraphTextack(beta=beta, elites=elites) for beta, elites in product(BETAS, ELITE_COUNTS)]
    results = run("cora", attack=attacks, setting="poisoning", first_seed=FIRST_SEED, out="runs/tuning")
    drops = results.groupby("attack")["drop"]
    means = drops.mean()
    standard_deviations = drops.std()
    rows = {beta: [str(beta)] for beta in BETAS}
    for attack in attacks:
        rows[attack.beta].append(f"{means[attack.label]:.2f} ± {standard_deviations[attack.label]:.2f}")
    headers = ["beta", *(f"{elite_count} elites" for elite_count in ELITE_COUNTS)]
    print(tabulate(list(rows.values()), headers, "github", disable_numparse=True))
    best_attack = max(attacks, key=lambda attack: means[attack.label])
    print(f"\nbest: beta={best_attack.beta}, elites={best_attack.elites}")


if __name__ == "__main__":
    main()
