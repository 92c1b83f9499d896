"""The command line: `app` declares it, `jobs` does its work, and `display` shows the result."""
