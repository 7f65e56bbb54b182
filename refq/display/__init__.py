"""Labels, numbers, tables and pictures of results, for the command line and for notebooks."""
