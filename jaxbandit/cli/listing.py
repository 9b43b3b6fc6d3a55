"""`jaxbandit list`."""


def listing() -> None:
    """The mechanisms and problems that have names."""
    from jaxbandit.mechanisms.registry import BUILT_IN
    from jaxbandit.problems.catalog import NAMED
    from jaxbandit.results.text import aligned

    mechanisms = [
        {"-m": name, "in Python": repr(cls()), "what it does": str(cls.__doc__).splitlines()[0]}
        for name, cls in BUILT_IN.items()
    ]
    problems = [
        {"--problem": name, "arms": one.arms, "reward": type(one.reward).__name__, "cost": type(one.cost).__name__}
        for name, one in ((name, make()) for name, make in NAMED.items())
    ]
    print(aligned(mechanisms), aligned(problems), sep="\n\n")
