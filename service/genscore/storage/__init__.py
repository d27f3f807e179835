"""What the service keeps: records in SQLite or PostgreSQL, and files on a disk or in S3."""
