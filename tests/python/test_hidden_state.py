import numpy as np
import pytest

import bellmax


@pytest.fixture
def tiger(root):
    return bellmax.load(root / "examples/tiger.pomdp")


def random_pomdp(seed, path):
    random = np.random.default_rng(seed)

    def rows(columns):
        weights = random.integers(0, 3, (2, 3, columns)) ** 3 + np.eye(3, columns)[:, ::-1] + 0.0
        weights[:, :, 0] += weights.sum(axis=2) == 0
        return weights / weights.sum(axis=2, keepdims=True)

    moves, sights, rewards = rows(3), rows(2), random.normal(size=(2, 3))
    lines = [
        f"values: {'cost' if seed % 2 else 'reward'}",
        "discount: 0.3 states: 3 actions: 2 observations: 2",
    ]
    for action in range(2):
        lines += [
            f"{kind}: {action} {' '.join(map(str, table[action].flat))}"
            for kind, table in (("T", moves), ("O", sights))
        ]
        lines += [f"R: {action} : {state} : * : * {rewards[action, state]}" for state in range(3)]
    path.write_text("\n".join(lines))
    return bellmax.load(path), moves, sights, (-1) ** seed * rewards


@pytest.mark.parametrize("seed", range(12))
def test_bounds_and_policy_match_a_full_look_ahead(seed, tmp_path):
    model, moves, sights, rewards = random_pomdp(seed, tmp_path / "random.pomdp")
    solution = bellmax.solve(model, tolerance=1e-5)

    def worth(beliefs, depth, follow):
        """Of many unnormalised beliefs at once."""
        if depth == 0:
            return np.zeros(len(beliefs))
        following = np.einsum("bs,ast,ato->baot", beliefs, moves, sights)
        futures = worth(following.reshape(-1, 3), depth - 1, follow).reshape(-1, 2, 2).sum(axis=2)
        options = beliefs @ rewards.T + 0.3 * futures
        chosen = (
            solution.policy[(beliefs @ solution.vectors.T).argmax(axis=1)]
            if follow
            else options.argmax(axis=1)
        )
        return options[np.arange(len(beliefs)), chosen]

    lower, upper = sorted((-1) ** seed * bound for bound in solution.initial[1:])
    rest = 0.3**10 * abs(rewards).max() / 0.7
    assert upper - lower <= 1e-5
    for follow in False, True:
        assert lower - rest <= worth(np.full((1, 3), 1 / 3), 10, follow)[0] <= upper + rest


def test_tiger(tiger, tmp_path):
    solution = bellmax.solve(tiger)
    assert (
        solution.initial.lower
        <= 19.37137
        <= solution.initial.upper
        <= solution.initial.lower + 1e-3
    )
    heard = [("listen", "hear-left")] * 2
    belief = bellmax.belief(tiger, history=heard)
    assert belief[0] == pytest.approx(0.85**2 / (0.85**2 + 0.15**2))
    assert [solution.action(), solution.action(belief)] == ["listen", "open-right"]
    assert bellmax.solve(tiger, history=heard).action() == "open-right"
    solution.save(tmp_path / "tiger.alpha")
    mean = bellmax.simulate(tiger, tmp_path / "tiger.alpha", episodes=4000).mean
    assert mean.lower < 19.3714 < mean.upper
    assert "upper bound" in solution.plot().svg


def test_the_value_of_information(tiger):
    worth = bellmax.information(tiger, belief={"tiger-left": 0.5, "tiger-right": 0.5}).information
    assert worth.once.lower <= 10 + 0.95 * 19.37137 - 19.37137 <= worth.once.upper
    assert worth.always.lower <= 200 - 19.37137 <= worth.always.upper
    assert worth.once.upper - worth.once.lower <= 1.001e-3
    assert bellmax.information(tiger, initial="tiger-left").information.once.upper <= 1.001e-3


def test_each_policy_of_the_corpus_earns_its_bound(corpus):
    paths = [path for path in (corpus / "cassandra").iterdir() if ".pomdp" in path.name.lower()]
    for path in paths:
        if bellmax.info(model := bellmax.load(path)).discount > 0.99:
            continue
        solution = bellmax.solve(model, time_limit=0.3, partial=True)
        mean = bellmax.simulate(model, solution, episodes=300).mean
        doubt = mean.upper - mean.lower + 1e-6
        assert solution.initial.lower - doubt <= mean.value <= solution.initial.upper + doubt, path
