"""What came of a project's tests."""

from contextlib import suppress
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
    read: int = 0
    replayed: int = 0
    results: dict = field(default_factory=dict)  # For each result that was compared, whether all of it agreed.
    differences: dict = field(default_factory=dict)  # By test.
    test: str = ""

    def compared(self, result, agrees, detail):
        self.results[result] = self.results.get(result, True) and agrees
        if not agrees:
            self.differences.setdefault(self.test, detail)

    @property
    def agreeing(self):
        return [result for result, agrees in self.results.items() if agrees]

    def replay(self, files, library):
        for file in files:
            interpreter = Interpreter(file.read_bytes(), library)
            for test in interpreter.tests:
                self.test, before = test.name, len(self.results)
                try:
                    with suppress(UntranslatedError):
                        interpreter.run(test)
                except opgold.OpError as error:
                    self.differences.setdefault(self.test, f"refused: {error}")
                self.read += 1
                self.replayed += len(self.results) > before
