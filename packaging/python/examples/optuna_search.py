"""Tunes launch bounds with Optuna: optuna_search.py MANIFEST --kernel fit -o BEST.h -- COMMAND..."""

import argparse
import sys
from pathlib import Path

import kbake
import optuna


def suggest(trial: optuna.trial.BaseTrial, kernels: list[str]) -> dict[str, kbake.Bound]:
    return {
        name: {
            "threads": trial.suggest_int(f"{name}.threads", 32, 512, step=32),
            "blocks": trial.suggest_int(f"{name}.blocks", 1, 8),
        }
        for name in kernels
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    parser.add_argument("--kernel", action="append", required=True)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()

    def objective(trial: optuna.Trial) -> float:
        try:
            result = kbake.measure(
                arguments.manifest, arguments.command, suggest(trial, arguments.kernel), repeat=1
            )
        except kbake.TrialFailed as failure:
            raise optuna.TrialPruned(str(failure)) from failure
        trial.set_user_attr("deviation", result.deviation)
        return result.mean

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=arguments.seed))
    study.optimize(objective, n_trials=arguments.trials)
    if not study.get_trials(states=[optuna.trial.TrialState.COMPLETE]):
        sys.exit("no trial gave a cost")
    best = suggest(optuna.trial.FixedTrial(study.best_params), arguments.kernel)
    arguments.output.write_text(kbake.bounds_file(best))
    print(study.best_value)


if __name__ == "__main__":
    main()
