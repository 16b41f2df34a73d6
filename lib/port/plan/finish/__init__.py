"""The last step of a plan: settle what one step moved for another, then check the whole."""
