"""Reports as text, a table, JUnit XML and a page."""
