"""The capped BAOAB step in one dimension, on cells of position and velocity."""
