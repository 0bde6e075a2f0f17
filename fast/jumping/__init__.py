"""The particle system on finite chains and on jump processes, event by event."""
