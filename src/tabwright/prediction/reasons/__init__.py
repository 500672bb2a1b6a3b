"""Why a row got its prediction: Shapley values by source column, and the words for them."""
