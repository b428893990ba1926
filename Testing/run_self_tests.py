"""Runs both modules' self-tests inside Slicer. docs/development.md has the command."""

import importlib
import unittest

EXPECTED_TESTS = {"GliomaSegment": 3, "GliomaGrowth": 2}


def run_self_tests(modules=tuple(EXPECTED_TESTS)):
    for module in modules:
        suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(module))
        result = unittest.TextTestRunner(verbosity=2).run(suite)
        # Counted, because a run that finds no test would pass.
        if not result.wasSuccessful() or result.testsRun != EXPECTED_TESTS[module]:
            raise RuntimeError(f"{module}: {result.testsRun} self-tests ran, with {result.errors + result.failures}")


if __name__ == "__main__":
    run_self_tests()
