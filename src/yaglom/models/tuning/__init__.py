"""What is tuned: a drift bound, the values that its parameters may take, and the goal."""
