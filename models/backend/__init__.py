"""Device selection and checks."""
