"""The records that a survey produces and every later analysis reads."""
