"""What a workspace's records and notes say of its ports, in small pieces. Nothing here writes."""
