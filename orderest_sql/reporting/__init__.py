"""Results for people: charts, the HTML page, and the words that it shares with the command line."""
