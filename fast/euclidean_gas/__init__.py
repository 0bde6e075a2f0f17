"""The Euclidean Gas, compiled. Arrays have a column for each walker, so that loops over walkers vectorise."""
