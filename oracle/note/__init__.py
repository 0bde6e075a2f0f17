"""The statements of the note on the N_min–N_max particle system, each under its label."""
