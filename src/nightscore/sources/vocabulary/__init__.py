"""The words of column names, labels, dates and languages, in each supported language."""
