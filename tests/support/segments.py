"""Tables with known groups."""

import hashlib
import json

import numpy as np
import pandas as pd

from support import ROOT, reference_file


def customers(n=600, seed=0):
    """Return a raw customer table and its groups. It has NaN and useless columns."""
    rng = np.random.default_rng(seed)
    group = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    days = rng.normal(np.array([100, 500, 900])[group], 60).round()
    table = pd.DataFrame(
        {
            "customer_id": rng.permutation(n) + 70_000,
            "email": [f"person{i}@example.org" for i in range(n)],
            "comment": [f"called us about order {i} and was happy" for i in range(n)],
            "age": rng.normal(np.array([25, 45, 65])[group], 4).round(),
            "income": rng.normal(np.array([30e3, 90e3, 50e3])[group], 5e3),
            "spend": rng.normal(200, 40, n),
            "plan": np.array(["basic", "pro", "family"])[group],
            "region": rng.choice(list("ABCDEFGHIJ"), n),
            "member": group == 1,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "country": "NA",
        },
        index=pd.Index([f"row-{i}" for i in range(n)]),
    )
    table.loc[rng.random(n) < 0.05, "income"] = np.nan
    table.loc[rng.random(n) < 0.05, "plan"] = None
    return table, group


def penguins():
    return pd.read_csv(ROOT / "docs/data/penguins.csv")


def reference_table(name):
    path = reference_file(name)
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def same_partition(first, second):
    pairs = set(zip(first, second, strict=True))
    return len(pairs) == len(set(first)) == len(set(second))


def signed(envelope):
    """Return a model file with a checksum that fits its content."""
    text = json.dumps(envelope["model"], sort_keys=True, separators=(",", ":"))
    return json.dumps(envelope | {"sha256": hashlib.sha256(text.encode()).hexdigest()})
