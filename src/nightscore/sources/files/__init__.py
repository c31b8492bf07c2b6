"""Finding, downloading, decompressing and decoding files."""
