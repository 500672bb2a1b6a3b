"""Seeded tables whose truth is known."""

import numpy as np
import polars as pl

from tabwright import models

QUICK = {"model": models.Linear(strength=1), "candidates": 1}


def coin(random, log_odds):
    return np.where(random.random(len(log_odds)) < 1 / (1 + np.exp(-log_odds)), "yes", "no")


def customers(rows=800, seed=0, shift=0.0):
    """`churned` and `spend` both depend on age, tenure and plan."""
    random = np.random.default_rng(seed)
    age, tenure = random.normal(40, 10, rows).round(2), random.exponential(20, rows).round(2)
    plan = random.choice(["basic", "plus", "pro"], rows)
    signal = (age - 40) / 12 - tenure / 30 + (plan == "basic") + 0.3
    return pl.DataFrame(
        {
            "customer_id": [f"C{seed}-{i:05}" for i in random.permutation(rows)],
            "age": np.where(random.random(rows) < 0.05, np.nan, age),
            "tenure": tenure,
            "plan": plan,
            "noise": random.normal(size=rows).round(4),
            "churned": coin(random, signal + shift),
            "spend": (100 + 20 * signal + random.normal(0, 15, rows)).round(2),
        },
        nan_to_null=True,
    )


def churn(rows=800, seed=0, shift=0.0):
    return customers(rows, seed, shift).drop("spend")


def spend(rows=800, seed=0):
    return customers(rows, seed).drop("churned")


def patients(count=120, visits=8, seed=0):
    """The outcome is mostly each patient's own, and the readings fingerprint the patient."""
    random = np.random.default_rng(seed)
    who = random.permutation(np.repeat(np.arange(count), visits))
    readings = random.normal(size=(count, 3))[who] + random.normal(0, 0.05, (len(who), 3))
    dose = random.normal(size=len(who))
    return pl.DataFrame(readings, schema=["height", "pulse", "iron"]).with_columns(
        patient=np.array([f"P{seed}x{i}" for i in who]),
        dose=dose,
        ill=coin(random, 0.8 * dose + random.normal(0, 3, count)[who]),
    )


def drifting(rows=1500, seed=0, start=0, days=300):
    """The level of the outcome wanders with time, and the rows are in no order."""
    random = np.random.default_rng(seed)
    day = start + random.integers(0, days, rows)
    level = np.random.default_rng(99).normal(0, 2.0, 400)[day // 2]
    x = random.normal(size=rows)
    return pl.DataFrame(
        {"day": np.datetime64("2022-01-01") + day, "x": x, "late": coin(random, 0.8 * x + level)}
    )
