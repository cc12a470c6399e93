"""What an analysis is made of, and the one path that runs any of them."""
