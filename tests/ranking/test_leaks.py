import numpy as np
import pandas as pd
import pytest

import sqlsplit
from tests import reference


def leaks(source, target="y", **options):
    """The notice of a leak, which a fit and a ranking must agree on."""
    ranked = sqlsplit.rank(source, target, **options).attrs["notices"]
    fitted = sqlsplit.CART(max_depth=1, prune=None).fit(source, target, **options).notices
    found, again = ("".join(n for n in notices if "leak" in n) for notices in (ranked, fitted))
    assert found == again
    return found


@pytest.mark.parametrize(("rate", "wrong"), [(0.5, 0.02), (0.05, 0.01), (0.01, 0.002)])
def test_a_leak_shows_through_wrong_labels(rate, wrong):
    random = np.random.default_rng(0)
    truth, noise = random.random(3000) < rate, random.random(3000)
    table = pd.DataFrame({
        "filled": np.where(truth, noise, np.nan),
        "emptied": np.where(truth, np.nan, noise),
        "amount": truth * noise,
        "status": np.where(truth, "closed", np.where(noise < 0.5, "new", "old")),
        "strong": truth * 2.5 + random.normal(size=3000),
        "postcode": random.integers(0, 1500, 3000).astype(str),
        "y": truth ^ (random.random(3000) < wrong),
    })  # fmt: skip
    assert leaks(table).startswith("Possible leak: 'filled', 'emptied', 'amount', 'status' each")


def test_among_several_classes():
    random = np.random.default_rng(0)
    y, noise = random.choice(4, 2000, p=[0.4, 0.3, 0.27, 0.03]), random.random(2000)
    columns = {"code": y + noise, "cancelled": np.where(y == 3, noise, np.nan), "easy": (y == 1) + noise, "y": y}
    assert leaks(pd.DataFrame(columns)).startswith("Possible leak: 'code', 'cancelled' each")


@pytest.mark.parametrize("name", reference.EXPECTED)
def test_real_sets_raise_no_alarm(name):
    assert not leaks(reference.path(name), "class", exclude="fold")


@pytest.mark.parametrize("rows", [300, 60_000])
def test_a_leak_of_a_number(rows):
    random = np.random.default_rng(0)
    y = random.lognormal(0, 0.6, rows)
    columns = {"taxed": y * 1.2, "rounded": np.round(y * 3), "strong": y + random.normal(0, 0.3, rows), "y": y}
    table = pd.DataFrame(columns).assign(
        noise=random.random(rows), code=random.integers(0, rows // 2, rows).astype(str)
    )
    assert sqlsplit.rank(table, "y").attrs["notices"][0].startswith("Possible leak: 'taxed', 'rounded' each")
