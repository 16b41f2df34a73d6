"""Is this id safe to give to a newcomer?"""
