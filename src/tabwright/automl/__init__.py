"""The search for a model: candidates, hyperparameters and the ensemble."""
