"""How a sound dam instrument may stray from a frozen model, learned from its own history."""
