"""Who is calling: bearer tokens, the cookies that hold them, and signing in."""
