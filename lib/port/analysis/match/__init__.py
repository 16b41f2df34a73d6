"""The engine match: where is the host's twin of this routine, table, variable or field?"""
