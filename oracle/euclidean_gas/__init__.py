"""The Euclidean Gas, stage by stage, in floats. Arrays have a row for each walker."""
