"""What a run says about its model, as data: scores, importance, fairness and the summary."""
