"""Linear models that find fields' values: a tagger proposes spans, and a ranker chooses among them."""
