"""What the API answers with. The pages are drawn from the same documents."""
