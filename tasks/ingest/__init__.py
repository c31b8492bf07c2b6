"""The ingest stage: validates, identifies and stores reviews."""
