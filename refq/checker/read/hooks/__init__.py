"""What runs inside the subject: `rewriting` plants the calls, and the other files answer them."""
