"""From a scan and a model to a result: locate, search, correct, measure."""
