"""What runs in the subject's interpreter: Python 3.9 or later, with only its standard library."""
