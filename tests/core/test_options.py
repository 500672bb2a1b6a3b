import pickle

import polars as pl
import pytest

import tabwright as tw
from tabwright import steps


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (steps.Join, "Join needs 'columns', 'table'"),
        (lambda: steps.Impute("a", "b"), "Impute takes its columns first, as one list"),
        (lambda: steps.Impute(["a"], columns=["b"]), "Impute takes its columns first"),
        (lambda: steps.Impute(methd="mean"), "Impute has no option 'methd'. Did you mean 'method'"),
        (lambda: tw.Recipe().fit(pl.DataFrame({"a": [1]}), groups="a"), "has no option 'groups'"),
        (lambda: tw.prepare("a.csv", test_share=1.5), "^test_share=1.5 is wrong: it should be less than 1"),
        (lambda: tw.assess("a.csv", "y", engine="spark"), "has no option 'engine'"),
    ],
)
def test_a_call_that_does_not_fit_gets_our_error(call, message):
    with pytest.raises(tw.TabwrightError, match=message):
        call()


def test_a_step_with_required_options_can_be_sent_to_a_worker():
    step = steps.Join("shop", table="shops")
    assert pickle.loads(pickle.dumps(step)) == step
