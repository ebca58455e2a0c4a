"""How a check fails. `python -O` would strip an `assert`."""


class Violation(Exception):
    """The world broke a promise."""


def expect(holds, problem):
    if not holds:
        raise Violation(problem)


def expect_equal(found, wanted, what):
    if found != wanted:
        raise Violation(f"{what} is wrong.\n   found: {found}\n  wanted: {wanted}")
