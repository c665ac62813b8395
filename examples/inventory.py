"""When to order stock, and how much: the optimal policy against a rule of thumb."""

import math
from collections.abc import Iterator

import bellmax

CAPACITY = 40
DEMAND = {units: math.comb(12, units) / 2**12 for units in range(13)}  # 6 a week on average


def orders(stock: int) -> range:
    return range(CAPACITY - stock + 1)


def week(stock: int, order: int) -> Iterator[tuple[float, int, float]]:
    for demand, chance in DEMAND.items():
        sold = min(stock + order, demand)
        left = stock + order - sold
        delivery = 20 + 2 * order if order else 0
        yield chance, left, 8 * sold - delivery - 0.3 * left


def top_up_to_two_weeks(stock: int) -> int:
    return max(0, 12 - stock)


model = bellmax.Model.from_function(0, orders, week, discount=0.99)
best = bellmax.solve(model)
rule = bellmax.evaluate(model, top_up_to_two_weeks)

low = max(stock for stock in model.states if best.action(stock) > 0)
print(f"Order once the stock is {low} or less, up to {low + best.action(low)}")
print(f"That earns {best.initial_value:.2f}; the rule of thumb earns {rule.initial_value:.2f}")
