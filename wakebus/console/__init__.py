"""What a person reads: health, status, doctor and the dashboard."""
