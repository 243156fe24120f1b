"""What came of a project's tests."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

import opgold

from .rust import Interpreter, UntranslatedError


@dataclass(eq=False)
class Tensor:
    array: np.ndarray
    ops: frozenset = frozenset()  # The dialect's ops that it came through. Without any, the test wrote it down.


@dataclass
class Tally:
    tests: Counter = field(default_factory=Counter)
    results: dict = field(default_factory=dict)  # For each result that was compared, whether all of it agreed.
    differences: dict = field(default_factory=dict)  # By test.
    obstacles: Counter = field(default_factory=Counter)
    test: str = ""

    def compared(self, result, agrees, detail):
        self.results[result] = self.results.get(result, True) and agrees
        if not agrees:
            self.differences.setdefault(self.test, detail)

    @property
    def agreeing(self):
        return [result for result, agrees in self.results.items() if agrees]

    def replay(self, root, files, library):
        for file in files:
            interpreter = Interpreter(file.read_bytes(), library)
            for test in interpreter.tests:
                self.test, before = f"{file.relative_to(root).with_suffix('')}: {test.name}", len(self.results)
                try:
                    interpreter.run(test)
                except UntranslatedError as error:
                    self.obstacles[str(error)] += 1
                except opgold.OpError as error:
                    self.differences.setdefault(self.test, f"refused: {error}")
                self.tests["read"] += 1
                self.tests["replayed"] += len(self.results) > before or self.test in self.differences
        return self
