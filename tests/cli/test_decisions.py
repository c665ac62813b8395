import pytest

SURE_SIGHT = """discount: 0.5 values: reward states: a b actions: look observations: see-a see-b
start: a T: look identity O: look identity"""


def test_the_lottery(bellmax):
    lottery = bellmax.examples / "lottery.csv", "--discount", 1
    assert bellmax.json("solve", *lottery)["initial"]["action"] == "gamble"
    careful = bellmax.json("solve", *lottery, "--utility", "log10", "--output", "out.csv")
    assert careful["initial"]["action"] == bellmax.rows("out.csv")[0]["action"] == "sure"
    assert careful["initial"]["value"] == pytest.approx(6.0000004, abs=5e-8)
    assert careful["certainty_equivalent"]["value"] == pytest.approx(1e6)
    assert bellmax.json("simulate", *lottery)["cvar"] == {"share": 0.05, "mean": 0}
    assert (
        bellmax.json("simulate", *lottery, "--minimize", "--policy", "uniform")["cvar"]["mean"]
        == 3e6
    )
    for question in (
        (*lottery, "--utility", "sqrt"),
        (lottery[0], "--horizon", 2, "--utility", "exp:1e-5"),
    ):
        assert bellmax.json("simulate", *question)["cvar"]["mean"] == 1e6
    bellmax.refuses("solve", *lottery, "--minimize", "--utility", "log10", saying="above -1")


def test_exponential_utility_on_the_grid(bellmax):
    grid = bellmax.examples / "grid4x3.grid"
    averse, seeking = (
        bellmax.json("solve", grid, "--utility", f"exp:{aversion}")["certainty_equivalent"]["value"]
        for aversion in (2, -2)
    )
    assert averse < 0.705308 < seeking


def test_a_constrained_policy_reads_back(bellmax):
    grid = bellmax.examples / "grid4x3.grid"
    best = bellmax.json("solve", grid, "--constraint", "P(pit) <= 0.01", "--output", "mix.csv")
    assert best["constraint"]["randomised_states"] == 1
    earned = bellmax.json("evaluate", grid, "--policy", "mix.csv")["initial"]
    assert earned["value"] == pytest.approx(best["initial"]["value"])
    risk = bellmax.json(
        "evaluate", grid, "--policy", "mix.csv", "--objective", "reach", "--target", "pit"
    )
    assert 0.00999 < risk["initial"]["value"] <= 0.01
    bellmax.refuses("solve", grid, "--constraint", "P(pit) >= 2", saying="achieves is P(pit) = 1")


def test_a_pomdp_from_solving_to_acting(bellmax):
    tiger = bellmax.examples / "tiger.pomdp"
    best = bellmax.json("solve", tiger, "--output", "tiger.alpha", "--plot", "bounds.svg")
    assert best["initial"]["value"] == pytest.approx(19.3714, abs=6e-4)
    for policy in [], ["--policy", "tiger.alpha"]:
        now = bellmax.json(
            "belief", tiger, "--history", "listen:hear-left, listen:hear-left", *policy
        )
        assert now["belief"]["tiger-left"] == pytest.approx(0.9697987)
        assert now["initial"]["action"] == "open-right"
    mean = bellmax.json("simulate", tiger, "--policy", "tiger.alpha", "--episodes", 500)["mean"]
    assert mean["lower"] < 19.3714 < mean["upper"]
    assert bellmax.json("information", tiger)["information"]["once"]["value"] == pytest.approx(
        9.031, abs=2e-3
    )


def test_a_pomdp_is_never_solved_as_if_it_could_be_seen(bellmax):
    tiger = bellmax.examples / "tiger.pomdp"
    for command, *options in (
        ["solve", "--horizon", 3],
        ["solve", "--discount", 1],
        ["solve", "--output", "values.csv"],
        ["solve", "--utility", "sqrt"],
        ["evaluate", "--policy", "uniform"],
        ["simulate", "--policy", "uniform"],
        ["verify"],
    ):
        bellmax.refuses(command, tiger, *options, saying="--fully-observable")
    bellmax.refuses("belief", bellmax.examples / "grid4x3.grid", saying="no observations")


def test_bad_evidence_is_named(bellmax):
    model = bellmax.write("sure.pomdp", SURE_SIGHT)
    for options, saying in (
        (
            ["--history", "look:see-a,look:see-b"],
            "step 2 of the history: the observation 'see-b' is impossible",
        ),
        (["--history", "look"], "must pair"),
        (["--history", "peek:see-a"], "no action 'peek'"),
        (["--belief", "0.5,0.6"], "sums to 1.1"),
        (
            ["--policy", bellmax.write("short.alpha", "0\n1.5\n")],
            "short.alpha:2: there are 1 values",
        ),
    ):
        bellmax.refuses("belief", model, *options, saying=saying)
    blind = bellmax.write("blind.pomdp", SURE_SIGHT.replace("O: look identity", ""))
    bellmax.refuses("solve", blind, saying="observations on arriving there sum to 0")
