from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn import model_selection as peer

from tabwright import TabwrightError
from tabwright.core.schema import Column, Schema
from tabwright.core.target import Target
from tabwright.evaluation.dataset import Dataset
from tabwright.evaluation.splits import HoldOut, KFold, LeaveOneOut

RANDOM = np.random.default_rng(0)
Y = RANDOM.choice(3, 240, p=[0.7, 0.25, 0.05])
SPLITS = [HoldOut(), KFold(), KFold(folds=3, repeats=2), LeaveOneOut()]


def rows(y=Y, classes=3, **changes):
    target = Target(Column("y", "number"), tuple(range(classes)))
    plain = Dataset(pl.DataFrame({"y": y}), Schema(()), target, y, np.ones(len(y)), np.arange(len(y)))
    return replace(plain, **changes)


def test_folds_are_stratified_as_in_scikit_learn():
    def class_counts(held_out):
        return np.sort([np.bincount(Y[each], minlength=3) for each in held_out], axis=0)

    ours = [fold.held_out for fold in KFold().folds_of(rows(), 0)]
    np.testing.assert_array_equal(
        class_counts(ours), class_counts(t for _, t in peer.StratifiedKFold().split(Y, Y))
    )
    assert sorted(np.concatenate(ours)) == list(range(len(Y)))


def test_a_hold_out_is_stratified_as_in_scikit_learn():
    theirs = peer.train_test_split(Y, test_size=0.25, stratify=Y, random_state=0)[1]
    ours = Y[HoldOut(share=0.25).folds_of(rows(), 0)[0].held_out]
    np.testing.assert_allclose(np.bincount(ours), np.bincount(theirs), atol=1)


def test_a_numeric_target_is_stratified_too():
    y = RANDOM.normal(size=500)
    for fold in KFold().folds_of(rows(y, 0), 0):
        assert (y[fold.held_out] > np.quantile(y, 0.9)).sum() == 10


def test_leaving_one_out_agrees_with_scikit_learn():
    groups = RANDOM.integers(9, size=len(Y))
    theirs = peer.LeaveOneGroupOut().split(Y, groups=groups)
    for ours, expected in zip(LeaveOneOut().folds_of(rows(units=groups), 0), theirs, strict=True):
        assert [part.tolist() for part in ours] == [part.tolist() for part in expected]


@pytest.mark.parametrize("gap", [0, 7])
def test_time_folds_agree_with_scikit_learn_whatever_the_order_of_rows(gap):
    times = RANDOM.permutation(len(Y)).astype(float)
    ours = reversed(KFold().folds_of(rows(times=times, gap=gap + 0.5), 0))
    for fold, expected in zip(ours, peer.TimeSeriesSplit(gap=gap).split(Y), strict=True):
        assert [sorted(times[part]) for part in fold] == [part.tolist() for part in expected]


@pytest.mark.parametrize("split", SPLITS, ids=repr)
@pytest.mark.parametrize("by_time", [False, True])
def test_groups_are_never_parted_and_the_future_never_teaches(split, by_time):
    units, times = RANDOM.integers(40, size=len(Y)), RANDOM.integers(30, size=len(Y)).astype(float)
    for training, held_out in split.folds_of(
        rows(units=units, grouped=True, times=times if by_time else None), 0
    ):
        assert not set(units[training]) & set(units[held_out])
        assert not by_time or times[training].max() < times[held_out].min()


def test_repeats_differ_and_the_seed_settles_them():
    folds = [fold.held_out.tolist() for fold in KFold(repeats=2).folds_of(rows(), 0)]
    assert folds[:5] != folds[5:]
    assert folds == [fold.held_out.tolist() for fold in KFold(repeats=2).folds_of(rows(), 0)]


@pytest.mark.parametrize("seed", range(10))
def test_a_class_of_one_row_stays_in_training(seed):
    y = np.array([0] * 10 + [1] * (3 + seed) + [2])
    assert 2 in y[HoldOut(share=0.5).folds_of(rows(y), seed)[0].training]


def test_one_time_cannot_be_split():
    with pytest.raises(TabwrightError, match="too few different times"):
        KFold().folds_of(rows(times=np.zeros(len(Y))), 0)
