"""Print the requirements of pyproject.toml, and of each extra that states a minimum, pinned to those minimums."""

import tomllib
from itertools import chain
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]

if __name__ == "__main__":
    extras = [extra for extra in PROJECT["optional-dependencies"].values() if any(">=" in each for each in extra)]
    print(*(each.replace(">=", "==") for each in chain(PROJECT["dependencies"], *extras)), sep="\n")
