"""From the words that people use to numbers, dates and times."""
