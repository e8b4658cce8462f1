"""Seeded tables for property tests."""

import numpy as np
import pandas as pd


def messy(seed, rows=150, classes=3, categories=5):
    """Duplicates, skew, missing values, categories and weights, with a label that depends on most of them."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "smooth": random.normal(size=rows),
            "coarse": random.integers(0, 9, rows).astype(float),
            "skewed": np.round(random.lognormal(0, 2, rows) * (random.random(rows) < 0.6), 2),
            "count": random.integers(-40, 40, rows),
            "kind": random.choice(list("abcdefghijklmnop"[:categories]), rows).astype(object),
        }
    )
    signal = table.smooth + (table.coarse > 4) + (table.skewed > 1) + table.kind.isin(["a", "c"])
    noisy = (signal + random.normal(size=rows)).rank()
    table["label"] = (noisy * classes // (rows + 1)).astype(int)
    for name in ("smooth", "coarse", "kind"):
        table.loc[random.random(rows) < random.choice([0, 0.2]), name] = None
    table["weight"] = random.choice([0.3, 1, 1.7, 4], rows)
    return table


def planted(seed, rows, noise=0.15):
    """A tree of four leaves on `a`, `b` and `colour`, some flipped labels, and three columns of noise."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.random((rows, 5)), columns=["a", "b", "noise1", "noise2", "noise3"])
    table["colour"] = random.choice(["red", "green", "blue"], rows, p=[0.2, 0.4, 0.4])
    truth = np.where(table.a <= 0.5, table.b > 0.8, table.colour != "red")
    return table.assign(label=truth ^ (random.random(rows) < noise))


def customer_months(seed, customers=400, months=12):
    """Each customer has fixed traits and a random label, so nothing here can predict a new customer."""
    random = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "customer": [f"c{number}" for number in range(customers)],
            "income": random.normal(size=customers),
            "tenure": random.random(customers),
            "label": random.integers(0, 2, customers),
        }
    )
    return people.merge(pd.DataFrame({"month": range(months)}), how="cross")


def shape(model):
    """All that makes one tree differ from another."""
    nodes = model.nodes()
    return (
        nodes.assign(rows=nodes["rows"].round(6)).round({name: 9 for name in nodes if "probability" in name}).to_csv()
    )
